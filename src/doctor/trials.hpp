// The doctor's experiments. Each uses only names that begin with `prefix`, returns what went wrong,
// and may throw Error.
#pragma once

#include "base/random.hpp"
#include "store/examination.hpp"
#include "store/store.hpp"

#include <caslock/caslock.hpp>

namespace caslock::trials {

/// With a new id.
inline rules::Request new_request(Duration lease = AcquireOptions{}.lease) {
    return {.id = detail::random_text(rules::id_length), .owner = "caslock doctor", .lease = lease};
}

struct Scratch {
    std::string prefix;
    Duration timeout;

    [[nodiscard]] store::Call call() const { return {detail::now() + timeout, {}, timeout}; }

    /// These return whether they wrote.
    bool write(store::Store& store, const std::string& name, rules::Change change,
               bool creates = false) const {
        const store::Write one{name, std::move(change), store::Durability::process, creates};
        return store.write_one(one, call()).has_value();
    }
    bool create(store::Store& store, const std::string& name) const {
        return write(store, name, rules::edits::swap(0, {.version = 1}), true);
    }
    bool acquire(store::Store& store, const std::string& name,
                 const rules::Request& request) const {
        const auto change = rules::edits::acquire(request);
        return write(store, name, change) || write(store, name, change, true);
    }
};

using Stores = std::vector<store::Store*>;
using Problem = std::optional<std::string>;

/// The stores ask for one lock, and swap one row, at the same instant.
Problem race(const Stores& stores, const Scratch& scratch);

/// Takes names that a collation would merge, in one batch, and finds each again.
Problem tell_names_apart(store::Store& store, const Scratch& scratch);

struct Clocks {
    Problem problem{};  ///< Of one clock.
    Duration skew{};    ///< The least that explains the readings.
};

/// Takes a second.
Clocks compare_clocks(const Stores& stores, const Scratch& scratch);

/// Two clients wait for each other, share, renew, and take over an expired hold. `store` is of the
/// same table.
Problem use_features(Client& first, Client& second, store::Store& store, const Scratch& scratch);

/// What keeps this user's holders on this host from being reclaimed. It creates no folder.
std::optional<store::Hazard> examine_reclaiming();

}  // namespace caslock::trials
