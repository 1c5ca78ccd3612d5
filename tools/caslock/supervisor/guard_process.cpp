#include "supervisor/guard_process.hpp"

#include "output/console.hpp"
#include "output/errors.hpp"
#include "supervisor/dead_mans_switch.hpp"
#include "supervisor/signals.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ctime>
#include <utility>

namespace caslock::cli {
namespace {

using namespace std::chrono_literals;
using Instant = LeaseClock::time_point;

constexpr int channel_number = 0;
constexpr int inherited_pipe_number = 1;

/// An absolute time on CLOCK_BOOTTIME, which is LeaseClock. Instant::max() disarms the timer.
itimerspec once_at(Instant instant) {
    if (instant == Instant::max()) return {};
    const Duration time = std::max(instant.time_since_epoch(), Duration{1});
    return {{}, {time / 1s, std::chrono::nanoseconds{time % 1s}.count()}};
}

class GuardProcess {
public:
    GuardProcess(ProcessTree tree, const GuardPlan& plan, pid_t holder, pid_t command)
        : tree_{std::move(tree)},
          plan_{plan},
          holder_{holder},
          kill_lead_{std::clamp<Duration>(plan.grace / 10, min_kill_lead, 100ms)},
          grace_{std::max(plan.grace, 2 * kill_lead_)},
          children_{.command = command} {
        if (command != 0) tree_.add_children_of(getpid());
        tree_.set_group(command);
        aim_switch();
        sigevent own_death{};
        own_death.sigev_notify = SIGEV_SIGNAL;
        own_death.sigev_signo = SIGKILL;
        checked(timer_create(CLOCK_BOOTTIME, &own_death, &kill_timer_), "make a timer");
    }

    /// Returns the tokens that are now to be released, if any.
    std::vector<Token> run() {
        while (!dismissed_) {
            collect();
            if (holder_is_gone_ && (children_.none_left || state_ == GuardState::idle)) break;
            report();
            wait_until(act());
        }
        die_at(Instant::max());
        switch_.aim_at({});
        // A command that was never started would be left as a zombie.
        if (state_ == GuardState::idle && children_.command != 0 && !children_.command_ended) {
            kill(children_.command, SIGKILL);
            waitpid(children_.command, nullptr, 0);
        }
        if (dismissed_ || !adopts() || LeaseClock::now() >= lease_end_) return {};
        return tokens_;
    }

private:
    [[nodiscard]] bool adopts() const { return plan_.command && plan_.inherited_pipe < 0; }

    /// Whether only a scan can tell that the work has ended, and it is time to ask.
    [[nodiscard]] bool polls_for_end() const {
        return !adopts() && (plan_.command ? children_.command_ended : holder_is_gone_);
    }

    void collect() {
        Children next = children_;
        next.collect();
        if (!adopts()) next.none_left = polls_for_end() && seems_to_have_ended();
        unreported_ = unreported_ || next != children_;
        children_ = next;
        tree_.group_exists();
    }

    bool seems_to_have_ended() {
        pollfd inherited{plan_.command ? inherited_pipe_number : -1, 0, 0};
        if (plan_.command && poll(&inherited, 1, 0) == 0) return false;
        tree_.scan();
        return !tree_.alive(Reach::all);
    }

    /// Does what is due, and returns when there may be more.
    Instant act() {
        const auto now = LeaseClock::now();
        if (state_ == GuardState::idle || children_.none_left) return Instant::max();
        if (now >= kill_at_) return kill_what_is_left();
        if (state_ == GuardState::watching && must_stop()) {
            begin_stop();
            return now;
        }
        auto next = state_ == GuardState::stopping ? kill_at_ : stop_at();
        if (plan_.stops_work || plan_.nested || !adopts()) {
            if (tree_.watch()) aim_switch();
            next = std::min(next, tree_.next_watch());
        }
        return polls_for_end() ? std::min(next, now + 50ms) : next;
    }

    [[nodiscard]] Instant stop_at() const {
        return plan_.stops_work ? lease_end_ - grace_ : Instant::max();
    }

    [[nodiscard]] bool must_stop() const {
        return plan_.stops_work && (lost_ || holder_is_gone_ || LeaseClock::now() >= stop_at());
    }

    void begin_stop() {
        state_ = GuardState::stopping;
        unreported_ = true;
        kill_at_ = std::min(lease_end_ - kill_lead_, LeaseClock::now() + grace_);
        report();
        // A stopped command needs the chance to shut down too.
        tree_.send({SIGTERM, SIGCONT}, Reach::all);
        aim_switch();
    }

    /// It goes on for as long as anything is left, since that may fork.
    Instant kill_what_is_left() {
        // The timer has done its job once these have their KILL, and must not cut the scan short.
        if (!std::exchange(killing_, true)) {
            for (const pid_t target : tree_.targets()) kill(target, SIGKILL);
            die_at(Instant::max());
        }
        tree_.kill_all();
        aim_switch();
        kill_pause_ = std::min<Duration>(2 * kill_pause_, 1s);
        return LeaseClock::now() + kill_pause_;
    }

    void aim_switch() {
        if (plan_.stops_work || plan_.nested) switch_.aim_at(tree_.targets());
    }

    void die_at(Instant instant) {
        const itimerspec when = once_at(instant);
        checked(timer_settime(kill_timer_, TIMER_ABSTIME, &when, nullptr), "set a timer");
    }

    /// It never waits, since the holder may be stopped.
    void report() {
        const GuardReport report{state_, children_};
        if (!unreported_ || holder_is_gone_ ||
            send(channel_number, &report, sizeof report, MSG_NOSIGNAL | MSG_DONTWAIT) < 0) {
            return;
        }
        unreported_ = false;
        children_.stopped = 0;
    }

    void receive_order() {
        const ssize_t size = recv(channel_number, nullptr, 0, MSG_PEEK | MSG_TRUNC);
        // The reset of a holder that died with reports unread comes before its last orders.
        if (size < 0 && (errno == ECONNRESET || errno == EINTR)) return;
        holder_is_gone_ = size < static_cast<ssize_t>(sizeof(GuardOrder));
        if (holder_is_gone_) return;
        std::vector<Token> words(static_cast<std::size_t>(size) / sizeof(Token));
        if (recv(channel_number, words.data(), words.size() * sizeof(Token), 0) != size) return;
        GuardOrder order{};
        std::memcpy(static_cast<void*>(&order), words.data(), sizeof order);
        dismissed_ = order.kind == GuardOrder::end;
        if (dismissed_) return;

        lost_ = lost_ || order.kind == GuardOrder::stop;
        set_lease_end(order.deadline);
        if (state_ != GuardState::idle) return;
        tokens_.assign(words.begin() + GuardOrder::words, words.end());
        state_ = GuardState::watching;
        unreported_ = true;
        if (must_stop()) begin_stop();
        tree_.watch_from_now();
    }

    void set_lease_end(Instant end) {
        lease_end_ = end;
        if (!plan_.stops_work || killing_) return;
        if (state_ == GuardState::stopping) kill_at_ = std::min(kill_at_, end - kill_lead_);
        // After a revocation by force the lease is over already, and a scan needs its time.
        const auto now = LeaseClock::now();
        die_at(end - kill_lead_ > now ? end : now + 1s);
    }

    /// To the command, its parent stands for `run`.
    void pass_on_signals() const {
        for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) > 0;) {
            if (info.ssi_signo != SIGCHLD &&
                static_cast<pid_t>(info.ssi_pid) == children_.command && children_.command != 0 &&
                getppid() == holder_) {
                kill(holder_, static_cast<int>(info.ssi_signo));
            }
        }
    }

    /// Returns early after an order or a signal.
    void wait_until(Instant instant) {
        const itimerspec when = once_at(instant);
        checked(timerfd_settime(wake_timer_.get(), TFD_TIMER_ABSTIME, &when, nullptr),
                "set a timer");
        const auto wanted = static_cast<short>(unreported_ ? POLLIN | POLLOUT : POLLIN);
        std::array<pollfd, 3> events{{{holder_is_gone_ ? -1 : channel_number, wanted, 0},
                                      {signals_.get(), POLLIN, 0},
                                      {wake_timer_.get(), POLLIN, 0}}};
        poll(events.data(), events.size(), -1);
        if ((events[0].revents & ~POLLOUT) != 0) receive_order();
        if (events[1].revents != 0) pass_on_signals();
    }

    ProcessTree tree_;
    const GuardPlan& plan_;
    const pid_t holder_;
    /// KILL is sent this long before the deadline, so that it lands in time on a busy host.
    const Duration kill_lead_;
    const Duration grace_;
    // poll()'s own timeout does not advance during a suspend.
    const Descriptor wake_timer_{checked(timerfd_create(CLOCK_BOOTTIME, 0), "make a timer")};
    const Descriptor signals_{open_signal_queue(
        signal_set({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM}))};
    DeadMansSwitch switch_;
    timer_t kill_timer_{};

    GuardState state_{GuardState::idle};
    Children children_;
    std::vector<Token> tokens_;
    Instant lease_end_{};
    Instant kill_at_{Instant::max()};
    Duration kill_pause_{1ms};
    bool unreported_{true};
    bool lost_{};
    bool holder_is_gone_{};
    bool dismissed_{};
    bool killing_{};
};

pid_t start_command(const GuardPlan& plan) {
    if (!plan.command) return 0;
    if (plan.inherited_pipe < 0) {
        checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt the command's orphans");
    }
    const pid_t command = checked(fork(), "start the command");
    if (command == 0) plan.command();
    setpgid(command, command);  // Whichever of the two comes first.
    return command;
}

/// The guard may outlive its holder, and must not keep the caller's pipes open.
void keep_only(int channel, int inherited_pipe) {
    dup2(channel, channel_number);
    if (inherited_pipe >= 0) dup2(inherited_pipe, inherited_pipe_number);
    closefrom((inherited_pipe >= 0 ? inherited_pipe_number : channel_number) + 1);
    if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

}  // namespace

void guard_main(int channel, const ProcessTree& tree, const GuardPlan& plan) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    const pid_t holder = getppid();
    pid_t command = 0;
    try {
        command = start_command(plan);
    } catch (const std::exception& error) {
        print_error(error.what());
        _exit(exit_code::system);
    }
    // In another session it would leave the command's group an orphan, which Ctrl-Z cannot stop.
    if (!plan.nested) setpgid(0, 0);
    prctl(PR_SET_NAME, guard_name);
    keep_only(channel, plan.inherited_pipe);
    try {
        const auto tokens = GuardProcess{tree, plan, holder, command}.run();
        closefrom(0);
        if (!tokens.empty()) plan.on_orphaned(tokens);
    } catch (const std::exception&) {
        _exit(exit_code::system);  // The holder sees the socket close.
    }
    _exit(0);
}

}  // namespace caslock::cli
