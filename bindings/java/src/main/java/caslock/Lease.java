package caslock;

import java.time.Duration;
import java.util.concurrent.TimeUnit;

/** How long a lock lasts after its grant or last renewal, and so after its holder's crash. */
public final class Lease {
    static final Duration MIN = Duration.ofSeconds(1);
    static final Duration MAX = Duration.ofDays(3650);
    static final Lease DEFAULT = of(Duration.ofSeconds(30));

    private final long millis;

    private Lease(long millis) {
        this.millis = millis;
    }

    /** From 1 s to 3,650 days. */
    public static Lease of(Duration length) {
        return new Lease(Arguments.within("the lease", length, MIN, MAX).toMillis());
    }

    long millis() {
        return millis;
    }

    long nanos() {
        return TimeUnit.MILLISECONDS.toNanos(millis);
    }

    /** Counts from before the request, and allows for clocks that differ in rate. */
    long deadline(long askedAt) {
        return askedAt + nanos() - nanos() / 100 - TimeUnit.MILLISECONDS.toNanos(10);
    }

    /** The cap is how soon a revocation is heard of. */
    long renewalTime(long askedAt) {
        return askedAt + Math.min(nanos() / 8, TimeUnit.SECONDS.toNanos(10));
    }

    /** A renewal that hangs must leave time for another on a new connection. */
    long renewalLimit() {
        return nanos() / 5 * 2;
    }

    long longestRetryPause() {
        return Math.min(nanos() / 20, TimeUnit.SECONDS.toNanos(1));
    }
}
