package caslock;

import caslock.CaslockException.Kind;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import javax.sql.DataSource;

/**
 * Runs single statements on the application's DataSource, each within a time limit.
 *
 * <p>They never run on the caller's thread. JDBC cannot limit the wait for a connection, and a
 * transaction-aware DataSource would lend that thread the connection of its open transaction.
 */
final class Database {
    /** `askedAt` is from just before the request, after the wait for a connection. */
    record Reply(long value, long askedAt) {}

    static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(5);
    private static final int MAX_THREADS = 64;

    private final DataSource source;
    private final long timeout;
    private final ExecutorService threads = Threads.pool("statement", MAX_THREADS);
    private final Waiters waiters = new Waiters();
    private final UUID tag = UUID.randomUUID();
    private volatile boolean reached;
    private volatile boolean closed;

    Database(DataSource source, Duration timeout) {
        this.source = Arguments.given("the DataSource", source);
        this.timeout =
            Arguments.within("the timeout", timeout, Duration.ofMillis(10), Duration.ofSeconds(30))
                .toNanos();
    }

    /** In nanoseconds, as every time and span in this package that is a plain number. */
    long timeout() {
        return timeout;
    }

    /** Waiters whose ids start alike are dropped in one turn if this process dies. */
    String newId() {
        return tag + "|" + UUID.randomUUID();
    }

    Waiters waiters() {
        return waiters;
    }

    /** Whether a statement has ever succeeded. */
    boolean reached() {
        return reached;
    }

    boolean closed() {
        return closed;
    }

    /** Ends all retries. */
    void close() {
        closed = true;
    }

    /** Fails only with CaslockException. `sending` runs before anything can reach the server. */
    CompletableFuture<Reply> attempt(
        Routine routine, Object[] arguments, long limit, Runnable sending) {
        var result = new CompletableFuture<Reply>();
        long end = System.nanoTime() + limit;
        Future<?> work = threads.submit(() -> {
            try {
                result.complete(borrow(connection -> {
                    sending.run();
                    if (result.isDone()) return null;
                    long askedAt = System.nanoTime();
                    long value = routine.run(connection, end - askedAt, arguments);
                    reached = true;
                    return new Reply(value, askedAt);
                }));
            } catch (SQLException error) {
                result.completeExceptionally(CaslockException.from(error));
            } catch (RuntimeException error) {
                result.completeExceptionally(
                    new CaslockException(Kind.UNAVAILABLE, "the DataSource threw " + error, error));
            }
        });
        Future<?> alarm = Threads.at(end, () -> {
            String message = "no free connection, or no answer from the database, within "
                + limit / 1_000_000 + " ms";
            if (result.completeExceptionally(new CaslockException(Kind.UNAVAILABLE, message))) {
                work.cancel(true);
            }
        });
        result.whenComplete((value, error) -> alarm.cancel(false));
        return result;
    }

    private interface Use {
        Reply of(Connection connection) throws SQLException;
    }

    private Reply borrow(Use use) throws SQLException {
        try (Connection connection = source.getConnection()) {
            boolean manual = !connection.getAutoCommit();
            if (manual) connection.setAutoCommit(true);
            Routine.Restorer mode = () -> {
                if (manual) connection.setAutoCommit(false);
            };
            try (mode) {
                return use.of(connection);
            } catch (SQLException error) {
                // After a failover, the pool would go on lending this old primary.
                if (isReadOnly(error)) connection.abort(Runnable::run);
                throw error;
            }
        }
    }

    private static boolean isReadOnly(SQLException error) {
        return "25006".equals(error.getSQLState()) || error.getErrorCode() == 1290;
    }
}
