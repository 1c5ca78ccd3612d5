package caslock;

import caslock.CaslockException.Kind;
import java.nio.charset.StandardCharsets;
import java.time.Duration;

/** The checks that the routines cannot make, since the value would not reach them as it is. */
final class Arguments {
    private Arguments() {}

    static <T> T given(String what, T value) {
        if (value != null) return value;
        throw new CaslockException(Kind.INVALID, what + " must not be null");
    }

    static Duration within(String what, Duration value, Duration least, Duration most) {
        given(what, value);
        if (value.compareTo(least) >= 0 && value.compareTo(most) <= 0) return value;
        String limit = most.toDays() > 0 ? most.toDays() + " days" : most.toSeconds() + " s";
        throw new CaslockException(Kind.INVALID,
            what + " must be from " + least.toMillis() + " ms to " + limit + ", not " + value);
    }

    /** A driver would send "?" for a lone surrogate, and so make two names one. */
    static String text(String what, String value) {
        given(what, value);
        if (value.indexOf(0) < 0 && StandardCharsets.UTF_8.newEncoder().canEncode(value)) {
            return value;
        }
        throw new CaslockException(Kind.INVALID, what + " must have no NUL and no lone surrogate");
    }
}
