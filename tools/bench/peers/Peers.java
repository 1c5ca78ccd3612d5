// Runs ShedLock, Spring's JdbcLockRegistry, etcd's lock and our Java client for peers.cpp.
//
// Each line of input is a turn, with tabs between the fields of a Request. Each line of output is
// its result, or "error" and the cause. One JVM serves all turns, so that it warms up only once.
// The line "versions", with a tab and the URL of etcd, asks what is being measured.

import caslock.CaslockLockProvider;
import com.zaxxer.hikari.HikariDataSource;
import io.etcd.jetcd.ByteSequence;
import io.etcd.jetcd.Client;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import javax.sql.DataSource;
import net.javacrumbs.shedlock.core.ClockProvider;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.provider.jdbc.JdbcLockProvider;
import org.springframework.integration.jdbc.lock.DefaultLockRepository;
import org.springframework.integration.jdbc.lock.JdbcLockRegistry;
import org.springframework.integration.transaction.PseudoTransactionManager;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;

public final class Peers implements AutoCloseable {
    private static final Duration LEASE = Duration.ofSeconds(30);
    private static final String CONTENDED = "bench.contended";
    private static final long MILLISECOND = 1_000_000;
    private static final int POOL_SIZE = 16;
    private static final int WARM_UP_THREADS = 4;
    private static final int WARM_UP_CYCLES = 20_000;
    private static final Set<String> WARM = new HashSet<>();
    /** For each peer and server, whether many threads are quicker with a pool. */
    private static final Map<String, Boolean> POOLED = new HashMap<>();

    /** All times are in nanoseconds. */
    private record Request(String peer, String url, String user, String password, String table,
        long warmUp, int threads, long poll, String work, long first, long second) {
        static Request parse(String line) {
            String[] f = line.split("\t");
            return new Request(f[0], f[1], f[2], f[3], f[4], Long.parseLong(f[5]),
                Integer.parseInt(f[6]), Long.parseLong(f[7]), f[8], Long.parseLong(f[9]),
                Long.parseLong(f[10]));
        }
    }

    private interface Held {
        void release() throws Exception;
    }

    /** Waits until the lock is granted. */
    private interface Taker {
        Held take(String name) throws Exception;
    }

    private interface Work {
        void run(int thread, Taker taker) throws Exception;
    }

    private final Request request;
    private final HikariDataSource pool = new HikariDataSource();
    private final List<SingleConnectionDataSource> connections = new ArrayList<>();
    private final Client etcd;
    private final List<Taker> takers = new ArrayList<>();
    private final Queue<String> holds = new ConcurrentLinkedQueue<>();
    private final AtomicInteger grants = new AtomicInteger();
    private volatile long start;

    private Peers(Request request) {
        this.request = request;
        etcd = request.peer.equals("etcd") ? Client.builder().endpoints(request.url).build() : null;
    }

    /** Each thread is an owner of its own, as a process would be. */
    private void open(int threads, boolean pooled) throws Exception {
        if (etcd == null && pooled) fillPool();
        for (int i = 0; i < threads; ++i) {
            takers.add(etcd != null ? etcd() : taker(pooled ? pool : connect()));
        }
    }

    private Taker taker(DataSource source) {
        if (request.peer.equals("Spring")) return spring(source);
        if (request.peer.equals("ShedLock")) return shedLock(source);
        if (request.peer.equals("LockProvider")) return polling(new CaslockLockProvider(source));
        var client = new caslock.Client(source);
        return name -> client.acquire(name)::release;
    }

    private DataSource connect() throws SQLException {
        var source =
            new SingleConnectionDataSource(request.url, request.user, request.password, true);
        connections.add(source);
        source.getConnection().setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
        return source;
    }

    private void fillPool() throws SQLException {
        pool.setJdbcUrl(request.url);
        pool.setUsername(request.user);
        pool.setPassword(request.password);
        pool.setMaximumPoolSize(POOL_SIZE);
        pool.setTransactionIsolation("TRANSACTION_READ_COMMITTED");
        List<Connection> all = new ArrayList<>();
        while (all.size() < POOL_SIZE) all.add(pool.getConnection());
        for (Connection connection : all) connection.close();
    }

    private boolean onMariaDb() {
        return request.url.startsWith("jdbc:mariadb");
    }

    /** `columns` are those of the peer's own manual, with %1$s for the type of a time. */
    private void createTable(DataSource source, String columns) {
        if (!takers.isEmpty()) return;
        String time = onMariaDb() ? "DATETIME(6)" : "TIMESTAMP";
        new JdbcTemplate(source).execute(
            "CREATE TABLE IF NOT EXISTS " + request.table + " (" + columns.formatted(time) + ")");
    }

    private Taker shedLock(DataSource source) {
        createTable(source,
            "name VARCHAR(64) PRIMARY KEY, lock_until %1$s NOT NULL, "
                + "locked_at %1$s NOT NULL, locked_by VARCHAR(255) NOT NULL");
        return polling(new JdbcLockProvider(source, request.table));
    }

    private Taker polling(LockProvider provider) {
        return name -> {
            // ShedLock never waits, so its caller has to poll. With a finer clock than ShedLock's
            // own, a release would lie up to a millisecond in its future.
            for (;; pause(request.poll)) {
                var lock = provider.lock(
                    new LockConfiguration(ClockProvider.now(), name, LEASE, Duration.ZERO));
                if (lock.isPresent()) return lock.get()::unlock;
            }
        };
    }

    private Taker spring(DataSource source) {
        createTable(source,
            "LOCK_KEY CHAR(36), REGION VARCHAR(100), CLIENT_ID CHAR(36), CREATED_DATE %1$s "
                + "NOT NULL, EXPIRED_AFTER %1$s NOT NULL, PRIMARY KEY (LOCK_KEY, REGION)");
        var repository = new DefaultLockRepository(source);
        repository.setPrefix(request.table.replaceFirst("LOCK$", ""));
        // Each statement is safe alone, and autocommit saves the round trips of a transaction.
        repository.setTransactionManager(new PseudoTransactionManager());
        // A busy lock then costs no exception, and no line in the server's log.
        String insert = repository.getInsertQuery();
        repository.setInsertQuery(onMariaDb() ? insert.replace("INSERT", "INSERT IGNORE")
                                              : insert + " ON CONFLICT DO NOTHING");
        repository.afterPropertiesSet();
        repository.afterSingletonsInstantiated();
        var registry = new JdbcLockRegistry(repository, LEASE);
        registry.setIdleBetweenTries(Duration.ofNanos(request.poll));
        return name -> {
            Lock lock = registry.obtain(name);
            lock.lock();
            return lock::unlock;
        };
    }

    /** One lease serves all locks of a thread, and outlasts the turn with no renewal. */
    private Taker etcd() throws Exception {
        long lease = etcd.getLeaseClient().grant(300).get().getID();
        var locks = etcd.getLockClient();
        return name -> {
            var key =
                locks.lock(ByteSequence.from(name, StandardCharsets.UTF_8), lease).get().getKey();
            return () -> locks.unlock(key).get();
        };
    }

    @Override
    public void close() {
        pool.close();
        connections.forEach(SingleConnectionDataSource::destroy);
        if (etcd != null) etcd.close();
    }

    /** Thread.sleep() would round to milliseconds. */
    private static void pause(long time) {
        long end = System.nanoTime() + time;
        for (long left = time; left > 0; left = end - System.nanoTime())
            LockSupport.parkNanos(left);
    }

    /** Each thread cycles its name once, and then all start at the same instant. */
    private void inThreads(boolean contended, Work work) throws Exception {
        for (int i = 0; i < takers.size(); ++i) {
            takers.get(i).take(contended ? CONTENDED : "bench." + i).release();
        }
        var gate = new CyclicBarrier(takers.size(), () -> start = System.nanoTime());
        List<Callable<Void>> tasks = new ArrayList<>();
        for (Taker taker : takers) {
            int thread = tasks.size();
            tasks.add(() -> {
                gate.await();
                work.run(thread, taker);
                return null;
            });
        }
        ExecutorService threads = Executors.newFixedThreadPool(tasks.size());
        try {
            for (Future<Void> task : threads.invokeAll(tasks, 5, TimeUnit.MINUTES)) task.get();
        } finally {
            threads.shutdownNow();
        }
    }

    /** Returns the cycles that ended within `time` after `skipped`. */
    private String cycle(long skipped, long time) throws Exception {
        var cycles = new LongAdder();
        inThreads(false, (thread, taker) -> {
            String known = "bench." + thread;
            while (true) {
                taker.take(known).release();
                long now = System.nanoTime();
                if (now > start + skipped + time) return;
                if (now > start + skipped) cycles.increment();
            }
        });
        return cycles.toString();
    }

    private void hold(int thread, Taker taker, long time) throws Exception {
        Held held = taker.take(CONTENDED);
        long from = System.nanoTime();
        grants.incrementAndGet();
        pause(time);
        long to = System.nanoTime();
        held.release();
        holds.add(thread + " " + from + " " + to);
    }

    /** Returns the start, and then the thread, start and end of each hold. */
    private String contend(Work work) throws Exception {
        holds.clear();
        grants.set(0);
        inThreads(true, work);
        return start + " " + String.join(" ", holds);
    }

    // These two do what hammer() and long_hold() in contended.cpp do.

    private Work hammering(long hold, long time) {
        return (thread, taker) -> {
            do {
                hold(thread, taker, hold);
            } while (System.nanoTime() < start + time);
        };
    }

    private Work alternating(long hold, long handOffs) {
        return (thread, taker) -> {
            for (int turn = thread; turn <= handOffs; turn += 2) {
                while (grants.get() < turn) pause(MILLISECOND);
                if (turn > 0) pause((long) ((turn - 0.5) / handOffs * hold / 2));
                hold(thread, taker, turn < handOffs ? hold : 0);
            }
        };
    }

    /** Runs each kind of work, so that the JIT compiles it. A slow disk cuts it short. */
    private void warmUp() throws Exception {
        var left = new AtomicInteger(WARM_UP_CYCLES);
        inThreads(false, (thread, taker) -> {
            while (System.nanoTime() < start + request.warmUp) {
                int n = left.decrementAndGet();
                if (n < 0) return;
                taker.take(n % 10 == 0 ? "warm." + n : "bench." + thread).release();
            }
        });
        contend(hammering(MILLISECOND, (System.nanoTime() - start) / 10));
    }

    private String run() throws Exception {
        return switch (request.work) {
            case "cycling", "pooled" -> cycle(request.first, request.second);
            case "hammering" -> contend(hammering(request.first, request.second));
            case "alternating" -> contend(alternating(request.first, request.second));
            default -> throw new IllegalArgumentException("no work is called " + request.work);
        };
    }

    private static String turn(Request request, boolean pooled) throws Exception {
        try (var peers = new Peers(request)) {
            peers.open(request.threads, pooled);
            return peers.run();
        }
    }

    private static String serve(Request request) throws Exception {
        String key = request.peer + request.url;
        boolean onPool = request.work.equals("pooled");
        if (WARM.add(key)) {
            try (var peers = new Peers(request)) {
                peers.open(WARM_UP_THREADS, onPool);
                peers.warmUp();
            }
        }
        if (onPool) return turn(request, true);
        if (request.threads <= POOL_SIZE || request.peer.equals("etcd")) return turn(request, false);
        // Waiters are mostly idle, and a pool spares them the connecting.
        if (!request.work.equals("cycling")) return turn(request, true);
        // A pool saves CPU, but more connections share each sync. So try both, after a turn that
        // warms the pool's code up.
        if (!POOLED.containsKey(key)) {
            turn(request, true);
            POOLED.put(key, Long.parseLong(turn(request, true)) > Long.parseLong(turn(request, false)));
        }
        return turn(request, POOLED.get(key));
    }

    private static String versions(String etcdUrl) throws Exception {
        try (Client client = Client.builder().endpoints(etcdUrl).build()) {
            return "ShedLock %s, Spring Integration %s, and etcd %s with jetcd %s, on Java %s."
                .formatted(version(JdbcLockProvider.class), version(JdbcLockRegistry.class),
                    client.getMaintenanceClient().statusMember(etcdUrl).get().getVersion(),
                    version(Client.class), System.getProperty("java.version"));
        }
    }

    /** From the name of its jar, since not every manifest has one. */
    private static String version(Class<?> type) {
        String jar = type.getProtectionDomain().getCodeSource().getLocation().getPath();
        return jar.substring(jar.lastIndexOf('-') + 1, jar.lastIndexOf('.'));
    }

    public static void main(String[] arguments) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null;) {
            try {
                System.out.println(line.startsWith("versions\t") ? versions(line.split("\t")[1]) : serve(Request.parse(line)));
        }
        catch (Exception error) {
            System.out.println("error " + error.toString().replace('\n', ' '));
        }
    }
    System.exit(0); // The threads of etcd's client would keep the JVM alive.
}
}
