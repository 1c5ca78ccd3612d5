#pragma once

#include "engine/context.hpp"

namespace caslock::engine {

/// Those who follow one name, and what each was last told.
class Watchers {
public:
    void add(std::uint64_t id, OnHolders on_holders, Instant now);
    void remove(std::uint64_t id);
    void clear() { watchers_.clear(); }
    [[nodiscard]] bool empty() const { return watchers_.empty(); }

    /// Tells those to whom it is news. The row was read after `read_at`.
    void on_row(const store::Snapshot& seen, Instant read_at, Context& context);
    /// Tells of a failure once it has outlasted the retries. Returns the pause before the next try.
    Duration on_failure(const Failure& failure, Instant tried_at, Context& context, Instant now);

private:
    struct Watcher {
        std::uint64_t id;
        OnHolders on_holders;
        Instant began;
        std::optional<std::vector<Holder>> told{};
        Retries retries{};
        bool told_failure = false;
    };

    std::vector<Watcher> watchers_;
};

}  // namespace caslock::engine
