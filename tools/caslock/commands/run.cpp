// `caslock run` is three processes: this one keeps the lock, the Job is the command, and the Guard
// stops the command if this one hangs or dies.
#include "commands/commands.hpp"
#include "commands/crash.hpp"
#include "commands/database.hpp"
#include "commands/held_locks.hpp"
#include "commands/releaser.hpp"
#include "commands/waiting.hpp"
#include "output/console.hpp"
#include "output/errors.hpp"
#include "supervisor/ancestors.hpp"
#include "supervisor/guard.hpp"
#include "supervisor/job.hpp"

#include <caslock/text.hpp>

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace caslock::cli {
namespace {

using namespace std::chrono_literals;

/// How often to look whether a group that has outlived its leader is empty.
constexpr Duration leftover_poll = 50ms;

class Run {
public:
    explicit Run(const Arguments& arguments)
        : arguments_{arguments},
          url_{database_url(arguments.database)},
          death_proof_{arguments.acquire.reclaim},
          job_{arguments.command, signals_.inherited_mask(),
               arguments.signal_command_only ? SignalTarget::command : SignalTarget::all},
          guard_{arguments.on_loss == OnLoss::stop
                     ? std::make_unique<Guard>(
                           job_.process_tree(), arguments.grace, in_guarded_group(),
                           std::bind_front(release_for_dead_run, std::cref(arguments), url_))
                     : nullptr},
          nested_guard_{!guard_ && in_guarded_group()
                            ? std::make_unique<Guard>(job_.process_tree(), arguments.grace, true)
                            : nullptr},
          liveness_file_{death_proof_.covering(job_.process_tree())},
          progress_{arguments.verbose},
          client_{url_, options()} {}
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    /// However it ends, the command is stopped before the locks are released.
    ~Run() { job_.abort(); }

    /// Returns the signal that ended the wait, or 0.
    int wait() {
        return wait_for_lock(client_, arguments_, signals_, progress_, [&](AcquireOptions options) {
            // A file of the Client's own would not cover the command.
            options.reclaim = liveness_file_ != nullptr;
            locks_.take(request(options));
        });
    }

    /// Returns the exit code.
    int execute() {
        if (locks_.all().empty()) return skip();
        locks_.notify_of_loss(lease_changed_);
        // Before the guard is armed, since a slow statement would keep the renewals from it.
        record_start();
        if (guard_ ? !guard_->arm(locks_.deadline(), locks_.tokens()) : locks_.lost() != nullptr) {
            if (recorder_) recorder_->finish_as_lost(-1);
            throw Error{ErrorKind::lost, loss_message() + "; the command was not started"};
        }
        job_.start(variables());
        supervise();
        const int code = finish();
        client_.close();
        job_.repeat_keyboard_interrupt();
        return code;
    }

private:
    [[nodiscard]] ClientOptions options() {
        ClientOptions options = client_options(arguments_.database, url_);
        options.liveness_file = liveness_file_;
        options.observer = [this](const Event& event) {
            if (event.kind == EventKind::renewed) lease_changed_.notify();
            releaser_.on_event(event);
            progress_.on_event(event);
        };
        return options;
    }

    std::optional<std::vector<Lock>> request(const AcquireOptions& options) {
        if (!arguments_.once_per) return client_.try_acquire_all(arguments_.names, options);
        once_ = try_acquire_once(client_, arguments_.names, *arguments_.once_per, options,
                                 arguments_.retry);
        return std::move(once_->locks());
    }

    /// The lock is busy, or the job is done. That is no news for cron, but is for someone who
    /// types.
    [[nodiscard]] int skip() const {
        if (!once_ || once_->state() != OnceState::done) return arguments_.busy_exit_code;
        if (arguments_.verbose || isatty(STDERR_FILENO) != 0) {
            print_error(
                fmt::format("{} has run in the period that ends at {}: add --rerun to run it again",
                            in_quotes(arguments_.names.front()), format_time(once_->period().end)));
        }
        return 0;
    }

    [[nodiscard]] std::vector<std::string> variables() const {
        const Lock& first = locks_.all().front();
        return {"CASLOCK_NAME=" + first.name(), fmt::format("CASLOCK_TOKEN={}", first.token()),
                fmt::format("CASLOCK_TOKENS={}", fmt::join(locks_.tokens(), " ")),
                "CASLOCK_FENCE_SQL=" + locks_.fence_sql(),
                ancestors_variable(job_.group(), job_.process_tree().run_id(), locks_.all())};
    }

    /// Why the command cannot go on under the lock.
    std::string loss_message() {
        if (locks_.lost() == nullptr && guard_ && guard_->state() == Guard::State::dead) {
            return fmt::format("the process that guards {} has died",
                               in_quotes(arguments_.names.front()));
        }
        return locks_.why_lost(progress_.last_error(), arguments_.acquire.max_hold);
    }

    /// Notices, once, that the command is no longer safely under the lock.
    void check_for_loss() {
        const bool guard_acted = guard_ && guard_->state() != Guard::State::watching;
        if (loss_noticed_ || (!guard_acted && locks_.lost() == nullptr)) return;
        loss_noticed_ = true;
        if (job_.ended()) return print_error(loss_message());
        if (guard_ && guard_->state() == Guard::State::dead) job_.abort();
        print_error(loss_message() +
                    (guard_ ? "; stopping the command" : "; the command goes on without it"));
    }

    [[nodiscard]] Duration until_last_kill() const {
        return guard_ ? locks_.deadline() - Guard::min_kill_lead - LeaseClock::now() : forever;
    }

    [[nodiscard]] int poll_ms() const {
        // The observer, which notifies us of a renewal, may be stuck in a write to standard error.
        Duration pause = std::min<Duration>(arguments_.acquire.lease / 10, 10s);
        if (job_.leader_ended()) pause = leftover_poll;
        if (const Duration left = until_last_kill(); left > 0s) pause = std::min(pause, left);
        return poll_timeout(pause);
    }

    void stop_leftovers() {
        if (!kill_leftovers_at_) {
            kill_leftovers_at_ = LeaseClock::now() + arguments_.grace;
            job_.terminate_tree();
        } else if (LeaseClock::now() >= *kill_leftovers_at_) {
            job_.kill_tree();
        }
    }

    void supervise() {
        while (!job_.ended()) {
            std::array<pollfd, 3> events{{{lease_changed_.descriptor(), POLLIN, 0},
                                          {signals_.descriptor(), POLLIN, 0},
                                          {guard_ ? guard_->descriptor() : -1, POLLIN, 0}}};
            poll(events.data(), events.size(), poll_ms());
            if (events[0].revents != 0) lease_changed_.clear();
            while (const auto signal = signals_.next()) job_.forward(*signal);
            job_.reap();
            if (arguments_.stop_leftovers && job_.leader_ended() && !job_.ended()) stop_leftovers();
            if (guard_ && !job_.ended())
                guard_->update(locks_.deadline(), locks_.lost() != nullptr);
            // The guard may have missed a group that was new. A message could block, so it waits.
            if (!job_.ended() && until_last_kill() <= 0s) job_.kill_tree();
            check_for_loss();
        }
    }

    void record_start() {
        if (!arguments_.record) return;
        if (const auto error = recorder_.emplace(locks_.all().front()).error())
            print_error(error->what());
    }

    void record_end() {
        if (!recorder_) return;
        const int code = job_.exit_code();
        loss_noticed_ ? recorder_->finish_as_lost(code) : recorder_->finish(code);
        if (const auto error = recorder_->error()) print_error(error->what());
    }

    /// Returns false if the job has succeeded, and yet may run again too soon.
    bool hold_off_next_run() {
        // A command that we have stopped may exit with 0 all the same.
        if (job_.exit_code() != 0 || (loss_noticed_ && guard_)) return true;
        if (once_) return releaser_.mark_done(*once_, locks_.all().front());
        const Duration hold = arguments_.hold_on_success;
        return loss_noticed_ || hold == Duration{} || releaser_.keep(locks_.all(), hold);
    }

    int finish() {
        if (guard_) guard_->terminate();
        const bool may_repeat = !hold_off_next_run();
        record_end();
        const bool lost = !releaser_.release(locks_.all(), loss_noticed_ || may_repeat);
        return may_repeat || ((loss_noticed_ || lost) && guard_) ? exit_code::lost
                                                                 : job_.exit_code();
    }

    // In this order: signals are blocked and both children forked before the Client has threads.
    const Arguments& arguments_;
    const std::string url_;
    DeathProof death_proof_;
    Signals signals_{SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH};
    Job job_;
    std::unique_ptr<Guard> guard_;  // None with --on-loss=continue.
    /// Takes the guard's place in a nested run, never armed, so that the outer run's KILL gets
    /// through.
    std::unique_ptr<Guard> nested_guard_;
    std::shared_ptr<const LivenessFile> liveness_file_;
    EventFd lease_changed_;
    Releaser releaser_{signals_};
    ProgressPrinter progress_;
    Client client_;
    std::optional<Once> once_;
    HeldLocks locks_;
    std::optional<RunRecorder> recorder_;
    std::optional<LeaseClock::time_point> kill_leftovers_at_;
    bool loss_noticed_{};
};

}  // namespace

int run_command(const Arguments& arguments) {
    int signal = 0;
    {
        Run run{arguments};
        signal = run.wait();
        if (signal == 0) return run.execute();
    }
    return end_by(signal);
}

}  // namespace caslock::cli
