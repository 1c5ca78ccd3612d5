#include "supervisor/guard.hpp"

#include "output/errors.hpp"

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

namespace caslock::cli {
namespace {

using namespace std::chrono_literals;
using Instant = LeaseClock::time_point;

/// Once `run` is gone, the guard looks this often whether the group is empty.
constexpr int orphan_poll_ms = 50;

struct Order {
    Instant deadline;
    std::int64_t lost;  // As wide as its neighbour, so that no padding is sent.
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
        checked(fcntl(end, F_SETOWN, -group), "aim a pipe");
        checked(fcntl(end, F_SETSIG, SIGKILL), "aim a pipe");
        checked(fcntl(end, F_SETFL, O_ASYNC), "aim a pipe");
    }
}

/// The guard's side, which lives in the forked process.
class Watch {
public:
    Watch(int line, Family family, Duration grace)
        : line_{line},
          family_{std::move(family)},
          kill_lead_{std::clamp<Duration>(grace / 10, Guard::min_kill_lead, 100ms)},
          grace_{std::max(grace, 2 * kill_lead_)} {
        kill_at_own_death(family_.group());
        sigevent own_death{};
        own_death.sigev_notify = SIGEV_SIGNAL;
        own_death.sigev_signo = SIGKILL;
        checked(timer_create(CLOCK_BOOTTIME, &own_death, &backstop_), "make a timer");
    }

    void keep() {
        take_order();
        if (run_is_gone_) {
            while (family_.alive()) poll(nullptr, 0, orphan_poll_ms);
            return;
        }
        if (!must_stop()) report(Guard::State::watching);
        while (!must_stop()) wait_until(deadline_ - grace_);

        stopping_ = true;
        set_deadline(std::min(deadline_, LeaseClock::now() + grace_ + kill_lead_));
        report(Guard::State::stopping);
        // A stopped command needs its time to wind down too.
        for (const pid_t group : family_.send({SIGTERM, SIGCONT})) {
            try {
                kill_at_own_death(group);
            } catch (const std::system_error&) {
                continue;  // It has ended already, or is left to the KILL below.
            }
        }
        while (LeaseClock::now() < deadline_ - kill_lead_ && family_.alive()) {
            wait_until(deadline_ - kill_lead_);
        }
        family_.kill_all();
    }

private:
    [[nodiscard]] bool must_stop() const {
        return lost_ || run_is_gone_ || LeaseClock::now() >= deadline_ - grace_;
    }

    void report(Guard::State state) const { send(line_, &state, sizeof state, MSG_NOSIGNAL); }

    void take_order() {
        Order order{};
        if (recv(line_, &order, sizeof order, 0) <= 0) {
            run_is_gone_ = true;
            return;
        }
        family_.group_exists();
        lost_ = lost_ || order.lost != 0;
        set_deadline(stopping_ ? std::min(deadline_, order.deadline) : order.deadline);
    }

    void set_deadline(Instant deadline) {
        deadline_ = deadline;
        const itimerspec when = once_at(deadline_);
        checked(timer_settime(backstop_, TIMER_ABSTIME, &when, nullptr), "set a timer");
    }

    /// Returns early after an order.
    void wait_until(Instant instant) {
        const itimerspec when = once_at(instant);
        checked(timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &when, nullptr), "set a timer");
        std::array<pollfd, 2> events{
            {{run_is_gone_ ? -1 : line_, POLLIN, 0}, {alarm_.get(), POLLIN, 0}}};
        poll(events.data(), events.size(), run_is_gone_ ? orphan_poll_ms : -1);
        if (events[0].revents != 0) take_order();
    }

    int line_;
    Family family_;
    /// KILL is sent this long before the deadline, so that it lands in time on a busy host.
    Duration kill_lead_;
    Duration grace_;
    // poll()'s own timeout stands still during a suspend.
    Descriptor alarm_{checked(timerfd_create(CLOCK_BOOTTIME, 0), "make a timer")};
    timer_t backstop_{};
    Instant deadline_{};
    bool lost_{};
    bool run_is_gone_{};
    bool stopping_{};
};

[[noreturn]] void become_guard(int line, const Family& family, Duration grace, bool nested) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    if (!nested) setsid();
    prctl(PR_SET_NAME, "caslock-guard");
    // It may outlive `run`, and must not keep the caller's pipes open.
    dup2(line, 0);
    closefrom(1);
    try {
        Watch{0, family, grace}.keep();
    } catch (const std::exception&) {
        _exit(exit_code::system);  // `run` sees the line close, and the group dies with the guard.
    }
    _exit(0);
}

}  // namespace

Guard::Guard(const Family& family, Duration grace, bool nested) {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a socket");
    line_ = Descriptor{ends[0]};
    const Descriptor far_end{ends[1]};
    // A fork with no exit signal. Only a wait with __WALL sees such a child, so any other wait
    // tells in one call whether the command has left something behind.
    pid_ = static_cast<pid_t>(checked(syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L), "start the guard"));
    if (pid_ == 0) become_guard(far_end.get(), family, grace, nested);
}

Guard::~Guard() {
    dismiss();
    waitpid(pid_, nullptr, __WALL);
}

void Guard::dismiss() const {
    // Only a child that is not yet reaped is sure to own its pid.
    if (waitpid(pid_, nullptr, WNOHANG | __WALL) == 0) kill(pid_, SIGKILL);
}

bool Guard::arm(Instant deadline) {
    update(deadline, false);
    receive(0);
    return state_ == State::watching;
}

void Guard::update(Instant deadline, bool lost) {
    const Order order{deadline, lost ? 1 : 0};
    if (send(line_.get(), &order, sizeof order, MSG_NOSIGNAL | MSG_DONTWAIT) > 0) {
        kill(pid_, SIGCONT);  // Someone may have stopped it, and its timer is still running.
    }
}

Guard::State Guard::state() {
    if (state_ == State::watching) receive(MSG_DONTWAIT);
    return state_;
}

void Guard::receive(int flags) {
    State reported{};
    const ssize_t size = recv(line_.get(), &reported, sizeof reported, flags);
    if (size > 0) {
        state_ = reported;
    } else if (size == 0 || errno != EAGAIN) {
        state_ = State::dead;
    }
}

}  // namespace caslock::cli
