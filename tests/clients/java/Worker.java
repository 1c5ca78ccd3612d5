// The Java client behind the line protocol of tests/clients.

import caslock.CaslockException;
import caslock.Client;
import caslock.Lease;
import caslock.Lock;
import com.zaxxer.hikari.HikariDataSource;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;

public final class Worker {
    private record Opened(Client client, HikariDataSource pool) {}

    private record Granted(Lock lock, HikariDataSource pool) {}

    private final PrintStream output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    private final Map<String, Opened> clients = new ConcurrentHashMap<>();
    private final Map<String, Granted> locks = new ConcurrentHashMap<>();
    private final Map<String, Thread> commands = new ConcurrentHashMap<>();

    public static void main(String[] arguments) throws IOException {
        var worker = new Worker();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null;) {
            String[] words = line.split(" ", 3);
            var thread = new Thread(() -> worker.serve(words[0], words[1], words[2]));
            thread.setDaemon(true);
            worker.commands.put(words[0], thread);
            thread.start();
        }
    }

    private void serve(String tag, String verb, String rest) {
        output.println(tag + " " + answer(tag, verb, rest).replaceAll("\\R", " "));
        commands.remove(tag);
        if (locks.containsKey(tag)) lock(tag).onLost(reason -> output.println(tag + " lost"));
    }

    private String answer(String tag, String verb, String rest) {
        try {
            return run(tag, verb, rest);
        } catch (CaslockException error) {
            return "error " + error.kind().name().toLowerCase(Locale.ROOT) + " "
                + error.getMessage();
        } catch (InterruptedException error) {
            return "error cancelled interrupted";
        } catch (SQLException | RuntimeException error) {
            return "error other " + error;
        }
    }

    private String run(String tag, String verb, String rest)
        throws InterruptedException, SQLException {
        String[] two = rest.split(" ", 2);
        if (verb.equals("acquire")) return acquire(tag, rest.split(" ", 4));
        if (verb.equals("held")) return String.valueOf(lock(rest).isHeld());
        switch (verb) {
            case "open":
                HikariDataSource pool = pool(URI.create(two[1]));
                clients.put(tag, new Opened(new Client(pool, millis(two[0])), pool));
                break;
            case "close":
                clients.get(rest).client.close();
                clients.remove(rest).pool.close();
                break;
            case "cancel":
                Optional.ofNullable(commands.get(rest)).ifPresent(Thread::interrupt);
                break;
            case "keep":
                lock(two[0]).keepFor(millis(two[1]));
                break;
            case "write":
                write(locks.get(two[0]), two[1]);
                break;
            case "release":
                lock(rest).release();
                break;
            default:
                throw new IllegalArgumentException("no command is called " + verb);
        }
        return "ok";
    }

    private String acquire(String tag, String[] words) throws InterruptedException {
        Opened opened = clients.get(words[0]);
        Lease lease = Lease.of(millis(words[1]));
        Duration wait = millis(words[2]);
        String name = words.length > 3 ? words[3] : "";
        Optional<Lock> lock = wait.isNegative() ? Optional.of(opened.client.acquire(name, lease))
                                                : opened.client.tryAcquire(name, wait, lease);
        if (lock.isEmpty()) return "busy";
        locks.put(tag, new Granted(lock.get(), opened.pool));
        return "granted " + lock.get().token();
    }

    /** The pool rolls back what is not committed. */
    private static void write(Granted granted, String sql) throws SQLException {
        try (Connection connection = granted.pool.getConnection();
             Statement statement = connection.createStatement()) {
            connection.setAutoCommit(false);
            statement.execute(sql);
            granted.lock.fence(connection);
            connection.commit();
        }
    }

    private static HikariDataSource pool(URI url) {
        String place = "://" + url.getHost() + ":" + url.getPort() + url.getPath();
        String[] login = url.getUserInfo().split(":", 2);
        var pool = new HikariDataSource();
        pool.setJdbcUrl(url.getScheme().startsWith("postgres")
                ? "jdbc:postgresql" + place + "?prepareThreshold=0&sslmode=disable"
                : "jdbc:mariadb" + place + "?allowPublicKeyRetrieval=true");
        pool.setUsername(login[0]);
        pool.setPassword(login[1]);
        pool.setMaximumPoolSize(4);
        pool.setMinimumIdle(0);
        pool.setInitializationFailTimeout(-1);
        // The pool tests an idle connection before it lends it, by default for longer than a lease.
        pool.setValidationTimeout(250);
        return pool;
    }

    private Lock lock(String tag) {
        return locks.get(tag).lock;
    }

    private static Duration millis(String count) {
        return Duration.ofMillis(Long.parseLong(count));
    }
}
