#include "api/checks.hpp"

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
    check_range("backoff.initial", backoff.initial, 1us, max_duration);
    check_range("backoff.max", backoff.max, 1us, max_duration);
    if (!(backoff.multiplier >= 1)) {
        fail(ErrorKind::invalid, "backoff.multiplier must be at least 1 (got {})",
             backoff.multiplier);
    }
}

}  // namespace

void check_lease(Duration lease) { check_range("lease", lease, min_lease, max_duration); }

void check_prefix(std::string_view prefix) { check_text("prefix", prefix, max_name_bytes); }

void check(const ClientOptions& options) {
    if (options.connections < 2 || options.connections > max_connections) {
        fail(ErrorKind::invalid,
             "connections must be from 2 to {}, as one is kept for renewals (got {})",
             max_connections, options.connections);
    }
    check_range("timeout", options.timeout, 10ms, max_timeout);
    check_unless_forever("outage_limit", options.outage_limit, 0s);
    check_unless_forever("reap_every", options.reap_every, 1ms);
    check(options.reap);
    check_range("max_clock_skew", options.max_clock_skew.value_or(0s), 0s, max_timeout);
}

void check(const AcquireOptions& options) {
    if (options.wait < 0s) {
        fail(ErrorKind::invalid, "wait must not be negative: give 0 for one attempt");
    }
    check_lease(options.lease);
    const auto grace = options.grace.value_or(0s);
    check_range("grace", grace, 0s, max_duration);
    // A renewal must have time to come before the grace begins.
    if (grace > options.lease / 2) {
        fail(ErrorKind::invalid,
             "a grace of {} is more than half the lease: give a lease of {} or longer",
             format_duration(grace), format_duration(2 * grace));
    }
    check_unless_forever("outage_limit", options.outage_limit.value_or(0s), 0s);
    check_range("min_hold", options.min_hold, 0s, max_duration);
    check_unless_forever("max_hold", options.max_hold, 1us);
    check_text("note", options.note, max_note_bytes);
    check(options.backoff);
    if (options.limit > max_shared_holders) {
        fail(ErrorKind::invalid, "limit must be at most {} (got {})", max_shared_holders,
             options.limit);
    }
    if (options.limit > 0 && options.mode != Mode::shared) {
        fail(ErrorKind::invalid, "limit is for shared locks: also set mode to Mode::shared");
    }
    if (options.break_after) {
        if (options.break_after->attempts < 1) {
            fail(ErrorKind::invalid, "break_after.attempts must be at least 1 (got {})",
                 options.break_after->attempts);
        }
        check_range("break_after.min_age", options.break_after->min_age, 0s, max_duration);
    }
    // Room is left for the writes to come.
    if (options.token_above < 0 || options.token_above > rules::number_limit / 8 * 7) {
        fail(ErrorKind::invalid, "token_above must be a token, or 0 (got {})", options.token_above);
    }
}

void check(const ReapOptions& options) {
    check_prefix(options.prefix);
    check_unless_forever("held_longer", options.held_longer, 0s);
    check_range("retention", options.retention, min_retention, max_duration);
    check_unless_forever("keep_runs", options.keep_runs, 0s);
}

}  // namespace caslock::detail
