#pragma once

#include "gil.hpp"
#include "mailbox.hpp"

#include <caslock/caslock.hpp>

#include <condition_variable>

namespace caslock::python {

/// One asynchronous call. Python waits for it on its own thread, or for its ticket in a mailbox.
/// Locks that Python does not take from it are released.
class Request {
public:
    using Locks = std::optional<std::vector<Lock>>;

    Request(Mailbox* mailbox, Ticket ticket) : state_{std::make_shared<State>(mailbox, ticket)} {}
    Request(const Request&) = delete;
    ~Request() { abandon(); }

    void acquire(Locker& locker, const std::vector<std::string>& names, AcquireOptions options) {
        options.cancel = state_.get()->stop.get_token();
        locker.try_acquire_all_async(names, options, [state = state_.get()](Result<Locks> result) {
            state->finish(std::move(result));
        });
    }

    /// For a call that has only a blocking form. Python waits for the answer on another thread.
    void answer_with(const std::function<Locks(std::stop_token)>& call) {
        auto& state = *state_.get();
        try {
            state.finish(call(state.stop.get_token()));
        } catch (const Error& error) {
            state.finish(error);
        } catch (const std::exception& error) {
            state.finish(Error{ErrorKind::unavailable, error.what()});
        }
    }

    void release(Lock& lock) {
        lock.release_async([state = state_.get()](const std::optional<Error>& error) {
            state->finish(error ? Result<Locks>{*error} : Result<Locks>{Locks{}});
        });
    }

    /// Returns whether the answer has come.
    [[nodiscard]] bool wait(Duration time) const {
        auto& state = *state_.get();
        const WithoutGil released;
        std::unique_lock lock{state.mutex};
        return state.changed.wait_for(lock, time, [&] { return state.finished; });
    }

    /// The answer follows within a moment, and may still be a grant.
    void cancel() {
        if (!state_.inherited()) state_.get()->stop.request_stop();
    }

    /// Returns the locks, or throws the error.
    Locks take() {
        auto result = state_.get()->take();
        if (!result) throw Error{ErrorKind::cancelled, "the request was abandoned"};
        return result->get();
    }

    /// Cancels, and releases whatever has been or will be granted. It does not wait.
    void abandon() noexcept {
        if (state_.inherited()) return;
        if (auto result = state_.get()->take()) release_in_background(*result);
        cancel();
    }

private:
    static void release_in_background(Result<Locks>& result) {
        if (result.error()) return;
        if (auto locks = result.get()) {
            for (auto& lock : *locks) lock.release_async();
        }
    }

    struct State {
        State(Mailbox* its_mailbox, Ticket its_ticket) : mailbox{its_mailbox}, ticket{its_ticket} {}

        void finish(Result<Locks> answer) {
            std::unique_lock lock{mutex};
            finished = true;
            const bool wanted = !taken;
            if (wanted) result.emplace(std::move(answer));
            lock.unlock();
            // NOLINTNEXTLINE(bugprone-use-after-move): it was moved only if wanted.
            if (!wanted) release_in_background(answer);
            changed.notify_all();
            if (mailbox != nullptr) mailbox->post(ticket);
        }

        std::optional<Result<Locks>> take() {
            const std::scoped_lock lock{mutex};
            taken = true;
            return std::exchange(result, std::nullopt);
        }

        Mailbox* const mailbox;
        const Ticket ticket;
        std::stop_source stop;
        std::mutex mutex;
        std::condition_variable changed;
        std::optional<Result<Locks>> result;
        bool finished = false;
        bool taken = false;
    };

    ProcessLocal<State> state_;
};

}  // namespace caslock::python
