import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.zaxxer.hikari.HikariDataSource;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.regex.Pattern;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** A fresh database with the routines, on one of the test servers, through one driver. */
final class Server implements AutoCloseable {
    /** The machine may be busy. */
    static final Duration PATIENCE = Duration.ofSeconds(30);
    private static final Path BUILD = Path.of(System.getProperty("build"));

    private final URI url;
    private final String driver;
    private final String database = "java_" + UUID.randomUUID().toString().substring(0, 8);
    private final List<HikariDataSource> pools = new ArrayList<>();

    Server(String backend, String driver) throws IOException, InterruptedException {
        assumeTrue(chosen().contains(backend), "CASLOCK_TEST_BACKENDS leaves it out");
        this.url = URI.create(urlOf(backend));
        this.driver = driver;
        new JdbcTemplate(withoutRoutines()).execute("CREATE DATABASE " + database);
        caslock("init", "--sql-leases");
    }

    static boolean hasMysql() {
        return System.getenv("CASLOCK_TEST_MYSQL") != null
            || System.getenv("CASLOCK_TEST_MYSQLD") != null;
    }

    static void eventually(BooleanSupplier condition) {
        long end = System.nanoTime() + PATIENCE.toNanos();
        while (!condition.getAsBoolean()) {
            assertThat(end - System.nanoTime()).as("the time left for a condition").isPositive();
            LockSupport.parkNanos(20_000_000);
        }
    }

    boolean isPostgresql() {
        return driver.equals("postgresql");
    }

    /** It is closed with the server. */
    HikariDataSource pool(int size) {
        var pool = new HikariDataSource();
        pool.setDataSource(unpooled());
        pool.setMaximumPoolSize(size);
        pool.setMinimumIdle(0);
        pools.add(pool);
        return pool;
    }

    DriverManagerDataSource unpooled() {
        return source(url.getPort(), "/" + database);
    }

    DriverManagerDataSource withoutRoutines() {
        return source(url.getPort(), url.getPath());
    }

    DriverManagerDataSource source(int port, String path) {
        String[] login = url.getUserInfo().split(":", 2);
        String options = isPostgresql() ? "prepareThreshold=0" : "allowPublicKeyRetrieval=true";
        return new DriverManagerDataSource(
            "jdbc:%s://%s:%d%s?%s".formatted(driver, url.getHost(), port, path, options), login[0],
            login[1]);
    }

    /** Runs the command on this database, and returns its output. */
    String caslock(String... arguments) throws IOException, InterruptedException {
        var command = new ProcessBuilder(BUILD.resolve("bin/caslock").toString(), "--db",
            url.resolve("/" + database).toString(), "--db-timeout", "30s");
        command.command().addAll(List.of(arguments));
        Process process = command.redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertThat(process.waitFor()).as(output).isZero();
        return output;
    }

    @Override
    public void close() {
        pools.forEach(HikariDataSource::close);
        new JdbcTemplate(withoutRoutines())
            .execute("DROP DATABASE " + database + (isPostgresql() ? " WITH (FORCE)" : ""));
    }

    private static List<String> chosen() {
        String names = Objects.requireNonNullElse(System.getenv("CASLOCK_TEST_BACKENDS"), "");
        return List.of((names.isEmpty() ? "postgresql,pgbouncer,mariadb,mysql" : names).split(","));
    }

    /** From the environment, or else from the servers that CTest started. */
    private static String urlOf(String backend) throws IOException {
        String variable = "CASLOCK_TEST_" + backend.toUpperCase(Locale.ROOT);
        if (System.getenv(variable) != null) return System.getenv(variable);
        String servers = Files.readString(BUILD.resolve("servers/env"));
        var setting = Pattern.compile(variable + "='(.*)'").matcher(servers);
        assertThat(setting.find()).as(variable).isTrue();
        return setting.group(1);
    }
}
