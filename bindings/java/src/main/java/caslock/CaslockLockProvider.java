package caslock;

import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.Future;
import javax.sql.DataSource;
import net.javacrumbs.shedlock.core.AbstractSimpleLock;
import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.SimpleLock;

/**
 * ShedLock's LockProvider on caslock's locks. It is the only class that needs shedlock-core.
 *
 * <p>The lease is {@code lockAtMostFor}, and only {@code extend} renews it. ShedLock cannot tell a
 * job of a loss, so a shorter lease that an outage could end would be less safe than its own.
 */
public final class CaslockLockProvider implements ExtensibleLockProvider {
    private final Database database;

    /** With a timeout of 5 s. */
    public CaslockLockProvider(DataSource source) {
        this(source, Database.DEFAULT_TIMEOUT);
    }

    /** {@code timeout} is that of {@link Client#Client(DataSource, Duration)}. */
    public CaslockLockProvider(DataSource source, Duration timeout) {
        database = new Database(source, timeout);
    }

    @Override
    public Optional<SimpleLock> lock(LockConfiguration configuration) {
        Arguments.given("the configuration", configuration);
        var claim = new Claim(database, configuration.getName(), leaseFor(configuration));
        return claim.tryAcquire(Client.newOwner()).map(grant -> new Held(claim, configuration));
    }

    private static Lease leaseFor(LockConfiguration configuration) {
        Duration length = configuration.getLockAtMostFor();
        return Lease.of(length.compareTo(Lease.MIN) < 0 ? Lease.MIN : length);
    }

    private final class Held extends AbstractSimpleLock {
        private final Claim claim;
        private final long earliestEnd;
        private final long latestEnd;
        private final Future<?> expiry;

        Held(Claim claim, LockConfiguration configuration) {
            super(configuration);
            this.claim = claim;
            long now = System.nanoTime();
            earliestEnd = now + configuration.getLockAtLeastFor().toNanos();
            latestEnd = now + configuration.getLockAtMostFor().toNanos();
            // The lease may end later: none is under 1 s, and a renewal never shortens one.
            expiry = Threads.at(latestEnd, claim::release);
        }

        /** The lease covers lockAtLeastFor until now, so a longer job needs no statement for it. */
        @Override
        protected void doUnlock() {
            expiry.cancel(false);
            long now = System.nanoTime();
            if (earliestEnd - now > 0) claim.keepFor(earliestEnd - now);
            claim.release().awaitUntil(now + database.timeout());
        }

        @Override
        protected Optional<SimpleLock> doExtend(LockConfiguration next) {
            Lease lease = leaseFor(next);
            expiry.cancel(false);
            long now = System.nanoTime();
            if (now - latestEnd >= 0) {
                claim.release();
                return Optional.empty();
            }
            long until = now + database.timeout();
            boolean held = claim.renew(lease, until).awaitUntil(until).yes();
            return held ? Optional.of(new Held(claim, next)) : Optional.empty();
        }
    }
}
