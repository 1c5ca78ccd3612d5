package caslock;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;

/** The SQL routines that `caslock init --sql-leases` installs. */
enum Routine {
    TRY_ACQUIRE("caslock_try_acquire(?, ?, ?, ?)"),
    ACQUIRE("caslock_acquire(?, ?, ?, ?)"),
    RENEW("caslock_renew(?, ?, ?)"),
    KEEP_FOR("caslock_keep_for(?, ?, ?)"),
    /** A release that a crash loses only keeps the lock for its lease, so it need not be synced. */
    RELEASE("caslock_release(?, ?, false)", "caslock_release(?, ?)"),
    FENCE("caslock_fence(?, ?)");

    private final String function;
    private final String procedure;

    Routine(String call) {
        this(call, call);
    }

    Routine(String function, String procedure) {
        this.function = "SELECT " + function;
        this.procedure = "CALL " + procedure;
    }

    /** Returns the token, or 1 for true, or 0 for false and NULL. It takes one round trip. */
    long run(Connection connection, long limitNanos, Object... arguments) throws SQLException {
        int usualLimit = connection.getNetworkTimeout();
        connection.setNetworkTimeout(Runnable::run, (int) Math.max(limitNanos / 1_000_000, 1));
        Restorer limit = () -> connection.setNetworkTimeout(Runnable::run, usualLimit);
        try (limit; PreparedStatement statement = connection.prepareStatement(sql(connection))) {
            for (int i = 0; i < arguments.length; ++i) statement.setObject(i + 1, arguments[i]);
            statement.execute();
            return this == FENCE ? 1 : valueOf(statement.getResultSet());
        }
    }

    /** Puts a setting of a connection back. On a broken one, that hides no earlier error. */
    interface Restorer extends AutoCloseable {
        @Override void close() throws SQLException;
    }

    private String sql(Connection connection) throws SQLException {
        String product = connection.getMetaData().getDatabaseProductName();
        if (product.equals("PostgreSQL")) return function;
        if (product.equals("MySQL") || product.equals("MariaDB")) return procedure;
        throw new SQLException(
            "caslock needs PostgreSQL, MySQL or MariaDB, not " + product, "0A000");
    }

    private static long valueOf(ResultSet row) throws SQLException {
        row.next();
        if (row.getObject(1) instanceof Boolean truth) return truth ? 1 : 0;
        return row.getLong(1);
    }
}
