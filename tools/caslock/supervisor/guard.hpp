// The process that stops the work when the lease cannot be kept, whatever happens to the holder,
// which is `run` or `hold`. This is the holder's side of it.
#pragma once

#include "supervisor/descriptor.hpp"
#include "supervisor/guard_process.hpp"

namespace caslock::cli {

class Guard {
public:
    /// Forks, so there must be no thread yet. Until it is armed, it stops nothing.
    Guard(const ProcessTree& tree, const GuardPlan& plan);
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard();

    /// Gives the first deadline. The work may start if, and only if, this returns true.
    [[nodiscard]] bool arm(LeaseClock::time_point deadline, const std::vector<Token>& tokens);
    /// With `lost`, TERM is sent at once, and KILL a grace later or at the deadline.
    void update(LeaseClock::time_point deadline, bool lost);
    /// Lets it end, and spare what is left.
    void dismiss();

    [[nodiscard]] pid_t pid() const { return pid_; }
    /// Is readable when receive() has news.
    [[nodiscard]] int descriptor() const { return channel_.get(); }
    void receive();
    /// Is `stopping` from its TERM on, also after its death.
    [[nodiscard]] GuardState state() const { return report_.state; }
    /// Its children are then this process's, if that adopts orphans.
    [[nodiscard]] bool dead() const { return channel_.get() < 0; }
    /// As of its last report. Each stop is told once.
    [[nodiscard]] Children take_children();

private:
    void send_order(const GuardOrder& order, const std::vector<Token>& tokens, int flags);
    /// Returns whether there was a report.
    bool receive_one(int flags);

    Descriptor channel_;
    pid_t pid_{};
    GuardReport report_{};
};

}  // namespace caslock::cli
