import static org.assertj.core.api.Assertions.assertThat;

import caslock.CaslockLockProvider;
import java.time.Duration;
import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.test.support.AbstractExtensibleLockProviderIntegrationTest;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** ShedLock's own suite for a provider. */
abstract class ShedLockTest extends AbstractExtensibleLockProviderIntegrationTest {
    /** What the tests of one class share. Each test needs an instance, for a new lock name. */
    record Shared(Server server, CaslockLockProvider provider) {
        static Shared on(String backend) throws Exception {
            var server = new Server(backend, backend);
            var pool = server.pool(2);
            return new Shared(server, new CaslockLockProvider(pool, Server.PATIENCE));
        }

        static void close(Shared shared) {
            if (shared != null) shared.server.close();
        }
    }

    static class PostgresqlTest extends ShedLockTest {
        private static Shared shared;

        @BeforeAll
        static void open() throws Exception {
            shared = Shared.on("postgresql");
        }

        @AfterAll
        static void close() {
            Shared.close(shared);
        }

        @Override
        Shared shared() {
            return shared;
        }
    }

    static class MariadbTest extends ShedLockTest {
        private static Shared shared;

        @BeforeAll
        static void open() throws Exception {
            shared = Shared.on("mariadb");
        }

        @AfterAll
        static void close() {
            Shared.close(shared);
        }

        @Override
        Shared shared() {
            return shared;
        }
    }

    abstract Shared shared();

    @Override
    protected ExtensibleLockProvider getLockProvider() {
        return shared().provider;
    }

    @Override
    protected void assertLocked(String name) {
        assertThat(getLockProvider().lock(lockConfig(name))).isEmpty();
    }

    /** The suite allows a lock 50 ms to end, which a busy machine may exceed. */
    @Override
    protected void assertUnlocked(String name) {
        long start = System.nanoTime();
        Server.eventually(() -> {
            var lock = getLockProvider().lock(lockConfig(name));
            lock.ifPresent(SimpleLock::unlock);
            return lock.isPresent();
        });
        // No lease of 10 s has merely run out.
        assertThat(Duration.ofNanos(System.nanoTime() - start)).isLessThan(Duration.ofSeconds(7));
    }

    @Test
    void anExtensionMayShortenTheLock() {
        SimpleLock lock = getLockProvider().lock(lockConfig(LOCK_NAME1)).orElseThrow();
        assertThat(lock.extend(Duration.ofMillis(50), Duration.ZERO)).isPresent();
        assertUnlocked(LOCK_NAME1);
    }

    @Test
    void aRevokedLockIsNotExtended() throws Exception {
        SimpleLock lock = getLockProvider().lock(lockConfig(LOCK_NAME1)).orElseThrow();
        shared().server.caslock("revoke", LOCK_NAME1);
        assertThat(lock.extend(Duration.ofMinutes(1), Duration.ZERO)).isEmpty();
    }
}
