// The process that stops the command when the lease cannot be kept, whatever happens to `run`.
//
// It only ever knows deadlines that the database has granted, so it is safe if `run` hangs. The
// kernel is the fallback: the guard's death kills the command's group, and a timer kills the guard
// at the deadline even while it is stopped.
#pragma once

#include "supervisor/descriptor.hpp"
#include "supervisor/process_tree.hpp"

#include <caslock/types.hpp>

#include <sys/types.h>

#include <functional>

namespace caslock::cli {

class Guard {
public:
    enum class State {
        watching,
        stopping,  ///< It has sent TERM. KILL follows, even if a late renewal succeeds.
        dead,      ///< It was killed before that, and the group with it.
    };

    /// Is given the tokens if `run` has died and then the command has ended. It runs in a process
    /// of its own, with no threads or descriptors, and every signal blocked.
    using OnOrphaned = std::function<void(const std::vector<Token>&)>;

    /// KILL goes at least this long before the deadline, so that it lands in time.
    static constexpr Duration min_kill_lead = std::chrono::milliseconds{10};

    /// Forks, so there must be no thread yet. The guard leaves the caller's session, out of reach
    /// of signals to its group, unless it is `nested` in the group of an outer `run`. Then it stays
    /// there, so that a KILL from the outer guard reaches this command too. Until it is armed,
    /// it lives as long as the command, and only its death stops that.
    Guard(const ProcessTree& tree, Duration grace, bool nested, const OnOrphaned& on_orphaned = {});
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard();

    /// Gives the first deadline. The command may start if, and only if, this returns true.
    [[nodiscard]] bool arm(LeaseClock::time_point deadline, const std::vector<Token>& tokens);
    /// With `lost`, TERM is sent at once, and KILL a grace later or at the deadline.
    void update(LeaseClock::time_point deadline, bool lost);
    /// Kills the guard, and so what is left of the group.
    void terminate() const;

    /// Is readable when state() has changed.
    [[nodiscard]] int descriptor() const { return state_ == State::watching ? channel_.get() : -1; }
    [[nodiscard]] State state();

private:
    void receive(int flags);

    Descriptor channel_;
    pid_t pid_{};
    State state_{State::watching};
};

}  // namespace caslock::cli
