#include "rules/routines.hpp"

#include "rules/edit_terms.hpp"

namespace caslock::rules {
namespace routine {
namespace {

using namespace std::string_view_literals;
using Steps = std::vector<Step>;

Step set(const Expression& variable, const Expression& value) {
    return {Step::Set{variable, value}};
}
Step when(const Expression& condition, Steps then, Steps otherwise = {}) {
    return {Step::If{condition, std::move(then), std::move(otherwise)}};
}
Step repeat(const Expression& condition, Steps body) {
    return {Step::While{condition, std::move(body)}};
}
Step refuse(const Expression& condition, std::string_view sqlstate, std::string_view message) {
    return when(condition, {{Step::Raise{sqlstate, message}}});
}

Steps operator+(Steps first, const Steps& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

Steps assignments_of(const Edit& edit) {
    Steps steps;
    for (const auto& [column, value] : edit.assignments) steps.push_back(set(column, value));
    return steps;
}

constexpr Input id{"id", true};
constexpr Input result{"result", false};
constexpr Input pause{"pause", false};
// The claims are split into these two lists, in which each claim comes after a comma.
constexpr Input waiters{"waiters", true};
constexpr Input holders{"holders", true};
constexpr Input claim{"claim", true};  // The one in hand.
constexpr Input ends{"ends", false};   // When that one is dropped.
constexpr Input mark{"mark", true};    // What the claims to be dropped begin with.
constexpr Input own{"own", true};      // The caller's claim, or nothing.

constexpr auto claim_start = R"(,{"i":")"sv;
constexpr auto tag_end = static_cast<std::int64_t>(claim_start.size() + tag_length);

Expression is_empty(const Expression& text) { return equal(text, ""sv); }
Expression has_any(const Expression& text) { return differs(text, ""sv); }
Expression is_set(std::string_view flag) { return equal(number_input(flag), 1); }
Expression own_start() { return concat({claim_start, id}); }
Expression is_taken() { return statement_time() < col::expires_at || has_any(holders); }

// It is empty only if the list is, whatever that holds, so that every loop ends.
Expression first_of(const Expression& list) {
    constexpr auto between = R"(},{"i":")"sv;
    return up_to(list, find(concat({list, between}), between));
}

Expression starting_with(const Expression& list, const Expression& start) {
    return first_of(from_position(list, find(list, start)));
}

Expression time_in(const Expression& text, std::string_view key, const Expression& if_missing) {
    const auto rest = from_position(text, find(text, key) + static_cast<std::int64_t>(key.size()));
    const auto digits = up_to(rest, find(replace(rest, "}"sv, ","sv), ","sv) - 1);
    return choose(0 < find(text, key), to_number(digits), if_missing);
}

Expression expiry_of(const Expression& text) { return time_in(text, R"(,"e":)", 0); }

Step drop(const Expression& list, const Expression& text) {
    return set(list, replace(list, text, ""sv));
}

// What drop_expired() calls the last event. Every reader counts the head's turn from this column,
// so the routines need not write a turn into a claim.
Step note_event(const Expression& time) {
    return set(col::modified, greatest(col::modified, time));
}

Step raise_version() { return set(col::version, raised_version()); }

Step refuse_as_damaged(const Expression& condition) {
    return refuse(condition, "XX001", "the row of this lock is damaged: see caslock status");
}

Steps take_first(const Expression& list) {
    return {set(claim, first_of(list)), set(ends, expiry_of(claim)),
            refuse_as_damaged(has_any(claim) && equal(ends, 0))};
}

Step refuse_damage() {
    const auto has_state =
        0 < find(" free held detached revoked "sv, concat({" "sv, col::state, " "sv}));
    const auto is_array = equal(find(col::claims, R"([{"i":")"sv), 1) &&
                          0 < find(concat({col::claims, claim_start}), R"(}],{"i":")"sv);
    return refuse_as_damaged(
        negation(version_is_valid() && has_state && (is_empty(col::claims) || is_array)));
}

// It drops the holders that have expired, up to the first that has not.
Steps split_claims() {
    const auto before_state = concat({"}"sv, up_to(waiters, first_holder(waiters))});
    const auto last_waiter_end = first_holder(waiters) + 1 - find(reversed(before_state), "}"sv);
    const auto take_holder = take_first(holders);
    return {set(holders, ""sv), set(waiters, ""sv),
            when(has_any(col::claims),
                 {set(waiters, concat({","sv, without_last(from_position(col::claims, 2))}))}),
            when(0 < first_holder(),
                 Steps{set(holders, from_position(waiters, last_waiter_end + 1)),
                       drop(waiters, holders)} +
                     take_holder +
                     Steps{repeat(has_any(holders) && ends <= statement_time(),
                                  Steps{note_event(ends), drop(holders, claim)} + take_holder)})};
}

// As drop_expired() does, but no further than the first waiter that is alive.
Steps drop_dead_heads() {
    const auto looks_again = least(time_in(claim, R"(,"w":)", 0), ends);
    const auto turn_end = time_in(claim, R"(,"d":)", greatest(col::modified, looks_again) + turn);
    const auto take_head =
        take_first(waiters) +
        Steps{set(mark, claim), when(statement_time() < ends && negation(is_taken()),
                                     {set(ends, turn_end), set(mark, up_to(claim, tag_end))})};
    const Steps drop_head{note_event(ends), repeat(0 < find(waiters, mark),
                                                   {drop(waiters, starting_with(waiters, mark))})};
    return take_head + Steps{repeat(has_any(waiters) && equal(find(claim, own_start()), 0) &&
                                        ends <= statement_time(),
                                    drop_head + take_head)};
}

Steps read_queue() {
    return Steps{refuse_damage(),
                 when(col::expires_at <= statement_time(), {note_event(col::expires_at)})} +
           split_claims() + drop_dead_heads() +
           Steps{set(own, ""sv), when(0 < find(waiters, own_start()),
                                      {set(own, starting_with(waiters, own_start()))})};
}

Steps write_queue() {
    return {when(
        is_empty(waiters) && is_empty(holders), {set(col::claims, ""sv), set(col::claims_until, 0)},
        {set(col::claims, concat({"["sv, from_position(concat({waiters, holders}), 2), "]"sv}))})};
}

Expression is_head() { return equal(find(waiters, own_start()), 1); }

Step leave_queue() {
    return when(has_any(own), {when(is_head(), {note_event(statement_time())}), drop(waiters, own),
                               raise_version()});
}

// A newcomer waits for a reservation to end. A waiter does not, or it would miss its turn.
Step unless_reserved(Steps steps) {
    const auto is_reserved = statement_time() < col::yield_until &&
                             col::yield_until <= statement_time() + max_reservation;
    return when(is_empty(own) && is_reserved, {set(pause, 1)}, std::move(steps));
}

Step keep_place() {
    const auto until = statement_time() + waiter_lease;
    const auto claim_since = [&](const Expression& arrival) {
        return concat({own_start(), R"(","o":)"sv, text_input("quoted"), R"(,"a":)"sv, arrival,
                       R"(,"e":)"sv, until, R"(,"c":1})"sv});
    };
    const Steps finish{set(col::claims_until, greatest(col::claims_until, until)), raise_version()};
    const auto join = unless_reserved(
        Steps{set(waiters, concat({waiters, claim_since(raised_version())}))} + finish);
    // The others see a free row, so a head that waits for a session starts its turn anew.
    const auto is_kept_out = is_set("gated") && is_head();
    const auto refresh =
        when(expiry_of(own) < statement_time() + waiter_lease / 2 || is_kept_out,
             Steps{when(is_kept_out, {note_event(statement_time())}),
                   set(waiters, replace(waiters, own, claim_since(time_in(own, R"(,"a":)", 0))))} +
                 finish);
    return when(has_any(own), {refresh},
                {when(claim_count(waiters) < std::int64_t{max_queue_length}, {join})});
}

Routine granting(std::string_view name, const Step& if_busy) {
    const auto& acquire = *edits::acquire({}).edit;
    const auto& renew = *edits::renew({}, {}).edit;
    const auto adopt = Steps{refuse(differs(col::owner, text_input("owner")), "22023",
                                    "another owner holds this lock with the same id: give each "
                                    "acquisition an id of its own, such as a UUID")} +
                       assignments_of(renew) + Steps{set(result, col::token)};
    const auto is_free =
        negation(is_taken() || is_set("gated")) && (is_empty(waiters) || is_head());
    const auto grant =
        Steps{drop(waiters, own)} + assignments_of(acquire) + Steps{set(result, col::token)};
    const auto check_clocks = refuse(
        0 < skew() && statement_time() + skew() + clock_resolution < col::modified, "55000",
        "a server whose clock is ahead wrote this lock: keep the servers in step with NTP, or "
        "raise --max-clock-skew");
    const auto ask = Steps{check_clocks} + read_queue() +
                     Steps{when(is_free, {unless_reserved(grant)}, {if_busy})} + write_queue();
    // So that the token is known with no read.
    const auto token_is_clock = col::version < statement_time();
    return {name,
            Routine::Kind::grants,
            acquire,
            acquire.condition && token_is_clock,
            statement_time(),
            {when(renew.condition, adopt, ask)}};
}

// On a cluster, only a write proves that the row that was read is the latest.
Routine of_hold(std::string_view name, Routine::Kind kind, const Edit& edit, Steps if_not_held) {
    if_not_held.push_back(when(is_set("cluster"), {raise_version()}));
    return {name,
            kind,
            edit,
            edit.condition,
            1,
            {when(edit.condition, assignments_of(edit) + Steps{set(result, 1)},
                  Steps{refuse_damage()} + if_not_held)}};
}

// As release() and end_grant() do with a hold that was lost.
Steps give_up() {
    const auto is_own = equal(col::grant_id, id);
    const auto ends_at = [](const Expression& time) {
        return set(col::expires_at, least(col::expires_at, time));
    };
    return read_queue() +
           Steps{
               when(is_own && equal(col::state, "revoked"sv) && statement_time() < col::expires_at,
                    {ends_at(greatest(col::hold_until, statement_time())),
                     note_event(statement_time()), raise_version()}),
               when(is_own && equal(col::state, "held"sv),
                    {ends_at(col::hold_until), set(col::state, "free"sv), raise_version()}),
               leave_queue()} +
           write_queue();
}

std::vector<Routine> all() {
    using enum Routine::Kind;
    return {granting("caslock_try_acquire", leave_queue()),
            granting("caslock_acquire", keep_place()),
            of_hold("caslock_renew", renews, *edits::renew({}, {}).edit, {}),
            of_hold("caslock_keep_for", keeps, *edits::keep_for({}, {}).edit, {}),
            of_hold("caslock_release", releases, *edits::release({}).edit, give_up())};
}

}  // namespace
}  // namespace routine

std::vector<Routine> routines() { return routine::all(); }

Expression fence_condition() { return edits::renew({}, {}).edit->condition; }

}  // namespace caslock::rules
