#include "supervisor/guard.hpp"

#include "output/errors.hpp"
#include "supervisor/ancestors.hpp"

#include <caslock/reclaim.hpp>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <ctime>
#include <utility>

namespace caslock::cli {
namespace {

using namespace std::chrono_literals;
using Instant = LeaseClock::time_point;

/// Once `run` is gone, the guard looks this often whether the group is empty.
constexpr int orphan_poll_ms = 50;
/// And this often for a process that has left the session, which takes a scan of the whole host.
constexpr int escaped_poll_ms = 250;

struct DeadlineUpdate {
    Instant deadline;
    std::int64_t lost;  // As wide as `deadline`, so that no padding is sent.
};

/// An absolute time on CLOCK_BOOTTIME, which is LeaseClock. Never zero, which would disarm.
itimerspec once_at(Instant instant) {
    const Duration time = std::max(instant.time_since_epoch(), Duration{1});
    return {{}, {time / 1s, std::chrono::nanoseconds{time % 1s}.count()}};
}

/// Makes this process's death, by any cause, kill `group`. Each end of a pipe is set to signal the
/// group when the other end closes, and the pipe stays open for as long as the process lives.
void kill_at_own_death(pid_t group) {
    std::array<int, 2> ends{};
    checked(pipe(ends.data()), "make a pipe");
    for (const int end : ends) {
        checked(fcntl(end, F_SETOWN, -group), "make a pipe send a signal");
        checked(fcntl(end, F_SETSIG, SIGKILL), "make a pipe send a signal");
        checked(fcntl(end, F_SETFL, O_ASYNC), "make a pipe send a signal");
    }
}

/// The guard's side, which lives in the forked process.
class GuardProcess {
public:
    GuardProcess(int channel, ProcessTree tree, Duration grace)
        : channel_{channel},
          tree_{std::move(tree)},
          kill_lead_{std::clamp<Duration>(grace / 10, Guard::min_kill_lead, 100ms)},
          grace_{std::max(grace, 2 * kill_lead_)} {
        kill_at_own_death(tree_.group());
        sigevent own_death{};
        own_death.sigev_notify = SIGEV_SIGNAL;
        own_death.sigev_signo = SIGKILL;
        checked(timer_create(CLOCK_BOOTTIME, &own_death, &kill_timer_), "make a timer");
    }

    void run(const Guard::OnOrphaned& on_orphaned) {
        const auto tokens = receive_tokens();
        receive_update();
        if (run_is_gone_) {
            while (tree_.alive()) poll(nullptr, 0, orphan_poll_ms);
            return;
        }
        if (!must_stop()) report(Guard::State::watching);
        while (!must_stop()) wait_until(deadline_ - grace_);

        stopping_ = true;
        set_deadline(std::min(deadline_, LeaseClock::now() + grace_ + kill_lead_));
        report(Guard::State::stopping);
        // A stopped command needs the chance to shut down too.
        const auto groups = tree_.send({SIGTERM, SIGCONT});
        for (const pid_t group : groups) {
            try {
                kill_at_own_death(group);
            } catch (const std::system_error&) {
                continue;  // It has ended already, or will get the KILL below.
            }
        }
        const auto release = [&] {
            if (await_end(groups)) on_orphaned(tokens);
        };
        while (LeaseClock::now() < deadline_ - kill_lead_ && tree_.alive()) {
            start_successor(release);
            wait_until(deadline_ - kill_lead_);
        }
        start_successor(release);
        tree_.kill_all();
        start_successor(release);  // The command may have used up the process limit until now.
    }

private:
    /// Once `run` is gone, forks a child that does `work` after the guard's own end, which is the
    /// last KILL. It is forked early, since on a busy host the timer may end the guard at any
    /// point.
    void start_successor(const std::function<void()>& work) {
        std::array<int, 2> ends{};
        if (!run_is_gone_ || has_successor_ || pipe(ends.data()) != 0) return;
        if (const pid_t child = fork(); child != 0) {
            has_successor_ = child > 0;
            close(ends[0]);
            if (!has_successor_) close(ends[1]);
            return;
        }
        dup2(ends[0], 0);
        closefrom(1);
        if (char none = 0; read(0, &none, 1) == 0) {
            close(0);
            work();
        }
        _exit(0);
    }

    /// Returns false if the lease ends first. `groups` may have lost their link to the command.
    bool await_end(std::set<pid_t> groups) {
        // One scan may miss a process that is forked during it.
        for (int empty_scans = 0; empty_scans < 2;) {
            std::erase_if(groups,
                          [](pid_t group) { return kill(-group, 0) != 0 && errno == ESRCH; });
            const bool stopped = groups.empty() && !tree_.alive();
            // One in a session of its own, as under `su -c`, was not stopped and may be at work.
            const bool escaped = stopped && any_process_may_have(run_marker(tree_.run_id()));
            empty_scans = stopped && !escaped ? empty_scans + 1 : 0;
            if (LeaseClock::now() >= lease_end_) return false;
            if (empty_scans == 0) poll(nullptr, 0, escaped ? escaped_poll_ms : orphan_poll_ms);
        }
        return true;
    }

    [[nodiscard]] std::vector<Token> receive_tokens() const {
        const ssize_t size = recv(channel_, nullptr, 0, MSG_PEEK | MSG_TRUNC);
        std::vector<Token> tokens(static_cast<std::size_t>(std::max<ssize_t>(size, 0)) /
                                  sizeof(Token));
        recv(channel_, tokens.data(), tokens.size() * sizeof(Token), 0);
        return tokens;
    }

    [[nodiscard]] bool must_stop() const {
        return lost_ || run_is_gone_ || LeaseClock::now() >= deadline_ - grace_;
    }

    void report(Guard::State state) const { send(channel_, &state, sizeof state, MSG_NOSIGNAL); }

    void receive_update() {
        DeadlineUpdate update{};
        if (recv(channel_, &update, sizeof update, 0) <= 0) {
            run_is_gone_ = true;
            return;
        }
        tree_.group_exists();
        lease_end_ = update.deadline;
        lost_ = lost_ || update.lost != 0;
        set_deadline(stopping_ ? std::min(deadline_, update.deadline) : update.deadline);
    }

    void set_deadline(Instant deadline) {
        deadline_ = deadline;
        const itimerspec when = once_at(deadline_);
        checked(timer_settime(kill_timer_, TIMER_ABSTIME, &when, nullptr), "set a timer");
    }

    /// Returns early after an update.
    void wait_until(Instant instant) {
        const itimerspec when = once_at(instant);
        checked(timerfd_settime(wake_timer_.get(), TFD_TIMER_ABSTIME, &when, nullptr),
                "set a timer");
        std::array<pollfd, 2> events{
            {{run_is_gone_ ? -1 : channel_, POLLIN, 0}, {wake_timer_.get(), POLLIN, 0}}};
        poll(events.data(), events.size(), run_is_gone_ ? orphan_poll_ms : -1);
        if (events[0].revents != 0) receive_update();
    }

    int channel_;
    ProcessTree tree_;
    /// KILL is sent this long before the deadline, so that it lands in time on a busy host.
    Duration kill_lead_;
    Duration grace_;
    // poll()'s own timeout does not advance during a suspend.
    Descriptor wake_timer_{checked(timerfd_create(CLOCK_BOOTTIME, 0), "make a timer")};
    timer_t kill_timer_{};
    Instant deadline_{};
    Instant lease_end_{};
    bool lost_{};
    bool run_is_gone_{};
    bool stopping_{};
    bool has_successor_{};
};

[[noreturn]] void guard_main(int channel, const ProcessTree& tree, Duration grace, bool nested,
                             const Guard::OnOrphaned& on_orphaned) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    if (!nested) setsid();
    prctl(PR_SET_NAME, "caslock-guard");
    // It may outlive `run`, and must not keep the caller's pipes open.
    dup2(channel, 0);
    closefrom(1);
    try {
        GuardProcess{0, tree, grace}.run(on_orphaned);
    } catch (const std::exception&) {
        // `run` sees the socket close, and the group dies with the guard.
        _exit(exit_code::system);
    }
    _exit(0);
}

}  // namespace

Guard::Guard(const ProcessTree& tree, Duration grace, bool nested, const OnOrphaned& on_orphaned) {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a socket");
    channel_ = Descriptor{ends[0]};
    const Descriptor child_end{ends[1]};
    // A fork with no exit signal. Only a wait with __WALL sees such a child, so any other wait
    // tells in one call whether the command has left something behind.
    pid_ = static_cast<pid_t>(checked(syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L), "start the guard"));
    if (pid_ == 0) guard_main(child_end.get(), tree, grace, nested, on_orphaned);
}

Guard::~Guard() {
    terminate();
    waitpid(pid_, nullptr, __WALL);
}

void Guard::terminate() const {
    // Only a child that is not yet reaped is sure to own its pid.
    if (waitpid(pid_, nullptr, WNOHANG | __WALL) == 0) kill(pid_, SIGKILL);
}

bool Guard::arm(Instant deadline, const std::vector<Token>& tokens) {
    if (send(channel_.get(), tokens.data(), tokens.size() * sizeof(Token), MSG_NOSIGNAL) < 0) {
        state_ = State::dead;
        return false;
    }
    update(deadline, false);
    receive(0);
    return state_ == State::watching;
}

void Guard::update(Instant deadline, bool lost) {
    const DeadlineUpdate message{deadline, lost ? 1 : 0};
    if (send(channel_.get(), &message, sizeof message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0) {
        kill(pid_, SIGCONT);  // Someone may have stopped it, and its timer is still running.
    }
}

Guard::State Guard::state() {
    if (state_ == State::watching) receive(MSG_DONTWAIT);
    return state_;
}

void Guard::receive(int flags) {
    State reported{};
    const ssize_t size = recv(channel_.get(), &reported, sizeof reported, flags);
    if (size > 0) {
        state_ = reported;
    } else if (size == 0 || errno != EAGAIN) {
        state_ = State::dead;
    }
}

}  // namespace caslock::cli
