#include "client/checks.hpp"

#include "base/clock.hpp"
#include "base/text.hpp"
#include "rules/row.hpp"

namespace caslock::detail {
namespace {

constexpr std::size_t max_connections = 1024;

void check_unless_forever(std::string_view what, Duration value, Duration min) {
    if (value != forever) check_range(what, value, min, max_duration);
}

void check(const Backoff& backoff) {
    check_range("the backoff's first pause", backoff.initial, 1us, max_duration);
    check_range("the backoff's longest pause", backoff.max, 1us, max_duration);
    if (!(backoff.multiplier >= 1)) {
        fail(ErrorKind::invalid, "the backoff's multiplier is {}: give 1 or more",
             backoff.multiplier);
    }
}

}  // namespace

void check_lease(Duration lease) { check_range("the lease", lease, min_lease, max_duration); }

void check_prefix(std::string_view prefix) { check_text("the prefix", prefix, max_name_bytes); }

void check(const ClientOptions& options) {
    if (options.connections < 2 || options.connections > max_connections) {
        fail(ErrorKind::invalid,
             "the number of connections is {}: give 2 to {}, as one is kept for renewals",
             options.connections, max_connections);
    }
    check_range("the timeout", options.timeout, 10ms, max_timeout);
    check_unless_forever("the outage limit", options.outage_limit, 0s);
    check_unless_forever("the reaper's interval", options.reap_every, 1ms);
    check(options.reap);
}

void check(const AcquireOptions& options) {
    if (options.wait < 0s) {
        fail(ErrorKind::invalid, "the wait is negative: give 0 for one attempt, or more");
    }
    check_lease(options.lease);
    check_range("the minimum hold", options.min_hold, 0s, max_duration);
    check_unless_forever("the maximum hold", options.max_hold, 1us);
    check_text("the note", options.note, max_note_bytes);
    check(options.backoff);
    if (options.limit > max_shared_holders) {
        fail(ErrorKind::invalid, "the limit is {}: give at most {}", options.limit,
             max_shared_holders);
    }
    if (options.limit > 0 && options.mode != Mode::shared) {
        fail(ErrorKind::invalid, "a limit is for shared locks: also set mode to Mode::shared");
    }
    if (options.break_after) {
        if (options.break_after->attempts < 1) {
            fail(ErrorKind::invalid, "the attempts before a break are {}: give 1 or more",
                 options.break_after->attempts);
        }
        check_range("the age before a break", options.break_after->min_age, 0s, max_duration);
    }
    // Room is left for the writes to come.
    if (options.token_above < 0 || options.token_above > rules::number_limit / 8 * 7) {
        fail(ErrorKind::invalid, "token_above is {}: give a token, or 0", options.token_above);
    }
}

void check(const ReapOptions& options) {
    check_prefix(options.prefix);
    check_unless_forever("the age at which holds are revoked", options.held_longer, 0s);
    check_range("the retention", options.retention, min_retention, max_duration);
}

}  // namespace caslock::detail
