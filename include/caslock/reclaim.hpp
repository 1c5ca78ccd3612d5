// Taking over from a holder on this host that has died, with no wait for its lease.
//
// Most programs need only AcquireOptions::reclaim. This is for a supervisor, whose work is done by
// other processes.
#pragma once

#include <caslock/caslock.hpp>

namespace caslock {

/// A file in /dev/shm that the kernel keeps locked until this process has ended, and so has every
/// process that inherited the file. Give it to ClientOptions::liveness_file. If /dev/shm is
/// emptied, a Client that holds a lock puts it back within a second, and it covers the same work.
class CASLOCK_API LivenessFile {
public:
    /// Throws `refused` if it cannot be made in a folder that is this user's alone.
    LivenessFile();
    /// The file that this Client's holds use: that of its options, or else its own, which this
    /// makes if need be. Throws `refused`.
    explicit LivenessFile(Client& client);

    /// It closes on exec. Clear that flag for the commands that do the work.
    [[nodiscard]] int descriptor() const noexcept;
    /// For work that may close its descriptors: it is also taken to live while this process group
    /// exists, or a process has `marker` in its environment. Call it before that work starts.
    /// Each call adds to the earlier ones. Throws `refused`.
    void add_processes(int group, std::string_view marker) const;

private:
    friend struct detail::Access;
    struct State;
    std::shared_ptr<State> state_;
};

/// Whether a process on this host has `marker` in its environment. True if /proc cannot tell. It
/// does not see processes that this user may not inspect, such as another user's.
[[nodiscard]] CASLOCK_API bool any_process_may_have(std::string_view marker);

/// Releases the hold with this token for a holder that is known to have ended, with all its work. A
/// minimum hold stays. It does nothing if there is no such hold, or if that is detached.
CASLOCK_API void release_dead_hold(Client& client, std::string_view name, Token token);
/// The same for many holds, which share statements.
CASLOCK_API void release_dead_holds(Client& client,
                                    const std::vector<std::pair<std::string, Token>>& holds);

}  // namespace caslock
