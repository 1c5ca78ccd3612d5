// Every write to a lock's row is one of these edits: a condition, and assignments. The SQL of each
// database and the memory store are both made from their definitions in edits.cpp.
//
// swap() can write whatever a rule has made of a row, but misses if anybody else has written it
// since. Each of the others does what one rule does in a common case, whatever the version.
#pragma once

#include "rules/acquire.hpp"
#include "rules/expression.hpp"

namespace caslock::rules {

struct Edit {
    struct Assignment {
        const Column& column;
        Expression value;
    };
    enum class Kind {
        swap,     ///< Any other write defeats it.
        adds_id,  ///< It puts an id into the row, and only its deadline defeats it.
        updates,  ///< It needs an id that is there, or is about none.
    };

    std::string_view name;
    Kind kind;
    Expression condition;
    /// None reads a column that an earlier one sets, since MySQL assigns from left to right and
    /// would give it the new value. The last sets the version.
    std::vector<Assignment> assignments;
    std::vector<Input> inputs{};
    bool parses_claims{};  ///< Whether its SQL needs string functions.

    /// The new version is a token or an arrival, or is needed for the next swap.
    [[nodiscard]] bool tells_version() const { return kind != Kind::updates; }
};

/// An edit with its inputs.
struct Change {
    const Edit* edit;
    Inputs inputs;

    [[nodiscard]] bool applies_to(const Record& record, const Moment& moment) const;
    /// Returns false, and changes nothing, if it does not apply.
    bool apply(Record& record, const Moment& moment) const;
};

namespace edits {

/// Writes `next` if the row still has `version`, but not from `latest` on.
Change swap(std::int64_t version, const Row& next, Time latest = Time::max(),
            Time reserved_until = {});
/// Asks the others not to write for a moment, so that a swap can win.
Change reserve(Duration duration);

// Grants. A request must not be detached, or have a minimum hold that is longer than its lease.

/// Grants an exclusive lock that was released, and that nobody else wants.
Change acquire(const Request& request);
/// Grants an exclusive lock that was released to the head of its queue.
Change take_turn(const Request& request);
/// Adds a shared holder if nobody waits. With a limit, it must be the only one.
Change share(const Request& request);
/// The claim that share() has written, if it made the version `token`.
Grant shared_claim(const Request& request, Token token, Duration skew);

// The exclusive hold.

Change renew(std::string_view id, Duration lease);
Change keep_for(std::string_view id, Duration duration);
Change release(std::string_view id);

// One claim among those of other clients.

/// Adds a waiter behind all others, with the new version as its arrival.
Change join(const Waiter& waiter);
Change replace_claim(const Waiter& before, const Waiter& after);
Change replace_claim(const Grant& before, const Grant& after);
/// Only once its minimum hold is over.
Change remove_claim(const Grant& grant);

}  // namespace edits
}  // namespace caslock::rules
