#pragma once

#include "engine/writer.hpp"

namespace caslock::engine {

/// The Tasks that a client has for one name: who waits for each, and for how long it is tried.
class Tasks {
public:
    Tasks(std::string_view name, Context& context, const Writer& writer)
        : name_{name}, context_{context}, writer_{writer} {}

    void add(Task task);

    /// The task needs no further write. `cached` is the row that its plan was made from, if any.
    /// Returns whether it has ended a hold.
    bool finish(Task& task, const CachedRow* cached, Instant now);
    /// A transaction has locked the row. Answers those who do not wait for that.
    void pass_locked_row(std::span<const TaskPtr> tasks, const CachedRow& cached, Instant now);
    /// Gives up on those whose patience is over. Returns the step to pause for; `forever` if none
    /// goes on.
    Duration on_failure(const Failure& failure, Instant now);
    /// Answers every caller. The tasks go on in the background, and count as in doubt.
    void abandon(const Failure& failure);
    /// Leaves each a last try.
    void close(Instant now);

    /// Answers the callers whose time is up, and forgets what has expired.
    void check(Instant now);
    void check_soon() { next_check_ = {}; }
    /// It may be early, so that no event has to visit every task.
    [[nodiscard]] Instant next_check() const { return tasks_.empty() ? never : next_check_; }

    [[nodiscard]] bool any_due(Instant now) const;
    [[nodiscard]] bool renewal_asked() const { return renewal_asked_; }
    /// How long a statement may take for their sake, and when the first caller needs its answer.
    [[nodiscard]] Duration time_wanted() const;
    [[nodiscard]] Instant first_answer() const;
    [[nodiscard]] std::span<const TaskPtr> all() const { return tasks_; }
    [[nodiscard]] bool empty() const { return tasks_.empty(); }

private:
    void answer(Task& task, const std::optional<Failure>& failure);
    void give_up(Task& task, const Failure& failure, Instant now);
    void find_loss_before_release(const Task& task, const store::Snapshot& seen, Instant now) const;
    [[nodiscard]] Instant expiry_of(const Task& task) const;

    const std::string_view name_;
    Context& context_;
    const Writer& writer_;
    std::vector<TaskPtr> tasks_;
    Instant next_check_ = never;
    bool renewal_asked_ = false;
};

}  // namespace caslock::engine
