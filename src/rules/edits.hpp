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

// The exclusive hold. A request must have no minimum hold, floor for its token, or detached hold.

/// Grants a lock that was released, and that nobody else wants.
Change acquire(const Request& request);
/// Grants a lock that was released to the head of its queue.
Change take_turn(const Request& request);
Change renew(std::string_view id, Duration lease);
Change release(std::string_view id);

// One claim among those of other clients.

/// Adds a waiter behind all others, with the new version as its arrival.
Change join(const Waiter& waiter);
/// Adds a shared holder that has no limit, with the new version as its token.
Change share(const Grant& grant);
Change replace_claim(const Waiter& before, const Waiter& after);
Change replace_claim(const Grant& before, const Grant& after);
Change remove_claim(const Grant& grant);

}  // namespace edits
}  // namespace caslock::rules
