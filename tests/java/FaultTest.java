import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import caslock.CaslockException;
import caslock.CaslockException.Kind;
import caslock.CaslockLockProvider;
import caslock.Client;
import caslock.Lease;
import caslock.Lock;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.HashMap;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import javax.sql.DataSource;
import net.javacrumbs.shedlock.core.LockConfiguration;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.springframework.jdbc.datasource.DelegatingDataSource;

/** The client's threads, against a DataSource that fails or hangs. */
class FaultTest {
    private static final Lease LONG = Lease.of(Duration.ofMinutes(5));
    private static Server server;
    private static DataSource pool;
    private static Client other;

    private final String name = UUID.randomUUID().toString();
    private final Faulty source = new Faulty();

    private static final class Faulty extends DelegatingDataSource {
        private final AtomicInteger borrowed = new AtomicInteger();
        private volatile boolean down;
        /** No interrupt ends the wait for it, as none ends a read from a socket. */
        private volatile CompletableFuture<Void> gate = CompletableFuture.completedFuture(null);

        Faulty() {
            super(pool);
        }

        @Override
        public Connection getConnection() throws SQLException {
            borrowed.incrementAndGet();
            gate.join();
            if (down) throw new SQLException("the server is down", "08001");
            return super.getConnection();
        }

        void hang() {
            gate = new CompletableFuture<>();
        }
    }

    @BeforeAll
    static void open() throws Exception {
        server = new Server("postgresql", "postgresql");
        pool = server.pool(3);
        other = new Client(pool, Server.PATIENCE);
    }

    @AfterAll
    static void close() {
        if (server == null) return;
        other.close();
        server.close();
    }

    @Test
    void neitherHangingRenewalsNorAHangingListenerDelayALoss() throws Exception {
        var client = new Client(source, Server.PATIENCE);
        var losses = new AtomicInteger();
        // More than the client has threads.
        Lock[] locks = new Lock[70];
        for (int i = 0; i < locks.length; ++i) {
            locks[i] = client.acquire(name + i, Lease.of(Duration.ofSeconds(2)));
        }
        source.hang();
        for (Lock lock : locks) {
            lock.onLost(reason -> {
                losses.incrementAndGet();
                source.gate.join();
            });
        }
        Server.eventually(() -> losses.get() == locks.length);
        source.gate.complete(null);
        assertThat(locks).noneMatch(Lock::isHeld);
        DriverTest.assertFails(Kind.LOST, "its lease ran out", locks[0] ::release);
    }

    @Test
    void aReleaseOutlastsAnOutage() throws Exception {
        Lock lock = new Client(source, Duration.ofSeconds(2)).acquire(name, LONG);
        source.down = true;
        DriverTest.assertFails(Kind.UNAVAILABLE, "the server is down", lock::release);
        assertThat(other.tryAcquire(name)).isEmpty();
        source.down = false;
        assertThat(other.tryAcquire(name, Server.PATIENCE)).isPresent();
    }

    @Test
    void aSecondReleaseWaitsForTheFirst() throws Exception {
        Lock lock = new Client(source, Duration.ofSeconds(2)).acquire(name, LONG);
        source.down = true;
        lock.close();
        DriverTest.assertFails(Kind.UNAVAILABLE, "the server is down", lock::release);
        source.down = false;
        Server.eventually(() -> catchThrowable(lock::release) == null);
        assertThat(other.tryAcquire(name)).isPresent();
    }

    @Test
    void theFenceOnAConnectionThatALossClosedThrowsTheLoss() throws Exception {
        Lock lock = other.acquire(name);
        Connection connection = pool.getConnection();
        connection.setAutoCommit(false);
        server.caslock("revoke", name);
        DriverTest.assertFails(Kind.LOST, "revoked", () -> lock.keepFor(Duration.ZERO));
        connection.close();
        DriverTest.assertFails(Kind.LOST, "revoked", () -> lock.fence(connection));
        DriverTest.assertFails(Kind.LOST, "revoked", lock::release);
        lock.release();
    }

    @Test
    void nullIsInvalid() throws Exception {
        Lock lock = other.acquire(name);
        var calls = new HashMap<String, ThrowingCallable>();
        calls.put("DataSource", () -> new Client(null));
        calls.put("timeout", () -> new Client(pool, null));
        calls.put("owner", () -> new Client(pool, Server.PATIENCE, null));
        calls.put("name", () -> other.tryAcquire(null));
        calls.put("wait", () -> other.tryAcquire(name, (Duration) null));
        calls.put("lease", () -> other.acquire(name, null));
        calls.put("duration", () -> lock.keepFor(null));
        calls.put("connection", () -> lock.fence(null));
        calls.put("listener", () -> lock.onLost(null));
        calls.put("configuration", () -> new CaslockLockProvider(pool).lock(null));
        calls.forEach(
            (what, call) -> DriverTest.assertFails(Kind.INVALID, what + " must not be null", call));
        lock.release();
    }

    @Test
    void lockAtLeastForOutlastsAnOutage() throws Exception {
        var configuration = new LockConfiguration(
            Instant.now(), name, Duration.ofMinutes(9), Duration.ofMinutes(5));
        var lock = new CaslockLockProvider(source, Duration.ofSeconds(3))
                       .lock(configuration)
                       .orElseThrow();
        source.down = true;
        DriverTest.assertFails(Kind.UNAVAILABLE, "the server is down", lock::unlock);
        int before = source.borrowed.get();
        source.down = false;
        Server.eventually(() -> source.borrowed.get() >= before + 2);
        assertThat(other.tryAcquire(name, Duration.ofSeconds(1))).isEmpty();
    }

    @Test
    void anInterruptedThreadStillReleases() throws Exception {
        Lock lock = new Client(source, Server.PATIENCE).acquire(name, LONG);
        Thread.currentThread().interrupt();
        lock.release();
        assertThat(Thread.interrupted()).isTrue();
        assertThat(other.tryAcquire(name)).isPresent();
    }

    @Test
    void aGrantThatComesAfterAnInterruptIsUndone() throws Exception {
        source.hang();
        var wait = new FutureTask<>(() -> new Client(source, Server.PATIENCE).acquire(name, LONG));
        var thread = new Thread(wait);
        thread.start();
        Server.eventually(() -> source.borrowed.get() == 1);
        thread.interrupt();
        assertThatThrownBy(wait::get).hasCauseInstanceOf(InterruptedException.class);
        source.gate.complete(null);
        Server.eventually(() -> source.borrowed.get() >= 2);
        assertThat(other.tryAcquire(name, Server.PATIENCE)).isPresent();
    }

    @Test
    void aBusyTryIsOneStatement() throws Exception {
        other.acquire(name);
        try (var client = new Client(source, Server.PATIENCE)) {
            assertThat(client.tryAcquire(name)).isEmpty();
        }
        assertThat(source.borrowed).hasValue(1);
    }

    @Test
    void aCrowdOfWaitersTakesTurns() throws Exception {
        var client = new Client(source, Server.PATIENCE);
        var inside = new AtomicInteger();
        Callable<Boolean> turn = () -> {
            Lock lock = client.acquire(name);
            boolean alone = inside.incrementAndGet() == 1;
            Thread.yield();
            inside.decrementAndGet();
            lock.release();
            return alone;
        };
        ExecutorService threads = Executors.newCachedThreadPool();
        // More than the database's queue has places.
        for (var alone : threads.invokeAll(Collections.nCopies(300, turn))) {
            assertThat(alone.get()).isTrue();
        }
        threads.shutdown();
    }

    @Test
    void closingTheClientEndsItsWaitsAndLocks() throws Exception {
        var client = new Client(source, Server.PATIENCE);
        Lock lock = client.acquire(name, LONG);
        var loss = new CompletableFuture<CaslockException>();
        lock.onLost(loss::complete);
        var wait = new FutureTask<>(() -> client.acquire(name, LONG));
        new Thread(wait).start();
        Server.eventually(() -> source.borrowed.get() > 2);
        client.close();
        assertThat(other.tryAcquire(name)).isPresent();
        assertThat(loss.get()).hasMessageContaining("the client is closed");
        assertThatThrownBy(wait::get).hasMessageContaining("the client is closed");
        DriverTest.assertFails(Kind.CANCELLED, "closed", () -> client.tryAcquire(name));
    }
}
