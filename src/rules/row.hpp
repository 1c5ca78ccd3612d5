// One lock, as a value.
#pragma once

#include "rules/format.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace caslock::rules {

enum class State { free, held, detached, revoked };

std::string_view to_string(State state);
std::optional<State> parse_state(std::string_view text);

/// What holders and waiters have in common.
struct Claim {
    std::string id{};
    std::string owner{};
    Mode mode{};
    std::size_t limit{};
    Time since{};
    Time expires_at{};
    /// JSON members that a later release wrote, each after a comma. They are written back.
    std::string unknown_keys{};

    [[nodiscard]] bool active(Time now) const { return expires_at > now; }
    bool operator==(const Claim&) const = default;
};

/// While it is active it keeps others out, whatever its state.
struct Grant : Claim {
    State state{};
    Token token{};
    Time hold_until{};
    std::string note{};

    /// Neither released nor revoked.
    [[nodiscard]] bool open() const { return state == State::held || state == State::detached; }
    bool operator==(const Grant&) const = default;
};

struct Waiter : Claim {
    /// Set on the head of the queue once it may take the lock. It is dropped if it misses this.
    Time turn_ends{};
    /// How many waiters of one client this claim stands for. They came one after another and ask
    /// for the same mode; the claim names the first.
    std::size_t run_length = 1;
    /// Its client may not look at the row before then, so its turn does not start earlier.
    Time next_look{};
    std::string note{};

    bool operator==(const Waiter&) const = default;
};

struct Row {
    std::string name{};
    std::int64_t version{};
    Time modified{};
    Grant exclusive{};
    std::vector<Grant> shared{};
    std::vector<Waiter> queue{};

    bool operator==(const Row&) const = default;
};

/// The exclusive grant, whatever its state, and then the shared ones.
std::vector<const Grant*> grants(const Row& row);
std::vector<Grant*> grants(Row& row);

const Grant* find_grant(const Row& row, std::string_view id);
Grant* find_grant(Row& row, std::string_view id);

/// Whether the version is so far ahead of the clock that only a synced write may raise it.
inline bool version_leads(const Row& row, Time now) {
    return Time{Duration{row.version}} > now + max_version_lead;
}

/// The latest expiry among the shared holders and the waiters.
Time claims_until(const Row& row);

}  // namespace caslock::rules
