// Who may take a lock next, and what time alone does to a row.
#pragma once

#include "rules/row.hpp"

namespace caslock::rules {

/// A set of claims that are taken to hold a lock together.
class HolderSet {
public:
    void add(const Claim& claim, std::size_t count = 1);
    [[nodiscard]] bool admits(Mode mode, std::size_t limit) const;

private:
    std::size_t count_ = 0;
    std::size_t limit_ = max_shared_holders;
    bool exclusive_ = false;
};

/// Whether a request may be granted, with the first `ahead` claims counted as holders. So it
/// never takes what an earlier waiter needs.
bool admits(const Row& row, Time now, Mode mode, std::size_t limit, std::size_t ahead);

/// Drops shared holds and waiters that have expired, and heads that missed their turn; but not
/// the waiters of the client whose tag is `alive`. Every reader comes to the same result, so it
/// needs no write. Returns the shared holds that expired unreleased.
std::vector<Grant> drop_expired(Row& row, Time now, std::string_view alive = {});

/// Ends a change: raises the version, and starts the head's turn if it has come. This and the
/// functions below take a row that drop_expired() has seen.
void bump_version(Row& row, Time now);

/// Makes `own`, which is in arrival order, the claims of the client with this tag. Each goes to
/// the place that its arrival gives it.
void replace_waiters(Row& row, Time now, std::string_view tag, std::vector<Waiter> own);

/// The version that bump_version() will give.
std::int64_t next_version(const Row& row, Time now);

/// The first instant after `now` at which time alone may let a waiter on.
Time next_change(const Row& row, Time now);

/// The youngest holder, or else the head of the queue. Null if there is neither.
const Claim* find_blocker(const Row& row, Time now);

/// How long ago the lock last changed hands, or came free for the head.
Duration since_hand_off(const Row& row, Time now);

}  // namespace caslock::rules
