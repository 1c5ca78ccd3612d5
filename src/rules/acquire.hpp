// Taking a lock, and waiting for it.
//
// Every rule turns a row that was read at `now` into the next one. It must be written back, on
// condition of the old version, if and only if the rule raised the version.
#pragma once

#include "rules/row.hpp"

namespace caslock::rules {

struct Request {
    std::string id{};
    std::string owner{};
    Mode mode{};
    std::size_t limit{};
    Duration lease{};
    Duration min_hold{};
    std::string note{};
    bool detached{};
    Token token_above{};
};

enum class IfBusy {
    leave,
    queue,
    queue_as_holder,  ///< The owner holds other locks, so it may exceed max_queue_length.
};

struct Attempt {
    std::optional<Token> token{};           ///< Set when granted.
    std::optional<std::size_t> position{};  ///< Set when in the queue; 0 is its head.
    std::vector<Grant> taken_over{};        ///< Holds that had expired unreleased.
};

/// Repeating a request is harmless: it keeps its place, or adopts its own grant by renewing it
/// and raising its minimum hold to the request's.
Attempt acquire(Row& row, Time now, const Request& request, IfBusy if_busy);

/// Adds a claim at the end of the queue, if there is room. For a request that is not admitted.
bool enqueue(Row& row, Time now, const Request& request, IfBusy if_busy);

/// Undoes a request whose caller was never given the lock: its place in the queue, or its grant
/// with the minimum hold.
void withdraw(Row& row, Time now, std::string_view id);

}  // namespace caslock::rules
