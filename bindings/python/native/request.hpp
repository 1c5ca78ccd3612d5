#pragma once

#include "gil.hpp"
#include "mailbox.hpp"

#include <caslock/caslock.hpp>

#include <condition_variable>

namespace caslock::python {

/// One asynchronous call. Python waits for it on its own thread, or for its ticket in a mailbox.
/// Locks that Python does not take from it are given back.
class Request {
public:
    using Locks = std::optional<std::vector<Lock>>;

    Request() : state_{std::make_shared<State>()} {}
    Request(const Request&) = delete;
    ~Request() { abandon(); }

    void acquire(Locker& locker, const std::vector<std::string>& names, AcquireOptions options) {
        options.cancel = state_.get()->stop.get_token();
        locker.try_acquire_all_async(names, options, [state = state_.get()](Result<Locks> result) {
            state->finish(std::move(result));
        });
        asked_ = true;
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

    /// For a call that Python makes on another thread, and whose result it keeps itself.
    void answer() { state_.get()->finish(Locks{}); }

    void release(Lock& lock) { lock.release_async(when_released()); }
    void let_go(Lock& lock) { lock.let_go_async(when_released()); }

    /// Posts `ticket` once the answer has come.
    void notify(Mailbox& mailbox, Ticket ticket) {
        auto& state = *state_.get();
        const std::scoped_lock lock{state.mutex};
        if (state.finished) return mailbox.post(ticket);
        state.listeners.emplace_back(&mailbox, ticket);
    }

    [[nodiscard]] bool is_answered() const { return state_.get()->finished; }
    /// Whether a Locker is at work for it.
    [[nodiscard]] bool is_under_way() const { return asked_ && !is_answered(); }
    [[nodiscard]] bool is_abandoned() const { return state_.get()->taken; }

    /// Returns whether the answer has come.
    [[nodiscard]] bool wait(Duration time) const {
        auto& state = *state_.get();
        const WithoutGil released;
        std::unique_lock lock{state.mutex};
        return state.changed.wait_for(lock, time, [&] { return state.finished.load(); });
    }

    /// Returns the locks, or throws the error.
    Locks take() {
        auto result = state_.get()->take();
        if (!result) throw Error{ErrorKind::cancelled, "the request was abandoned"};
        return result->get();
    }

    /// Cancels, and gives back whatever has been or will be granted. It does not wait, and the
    /// answer follows within a moment.
    void abandon() noexcept {
        if (state_.inherited()) return;
        if (auto result = state_.get()->take()) give_back_any(*result);
        state_.get()->stop.request_stop();
    }

private:
    static void give_back_any(Result<Locks>& result) {
        if (result.error()) return;
        if (auto locks = result.get()) give_back(*locks);
    }

    std::function<void(std::optional<Error>)> when_released() {
        return [state = state_.get()](const std::optional<Error>& error) {
            state->finish(error ? Result<Locks>{*error} : Result<Locks>{Locks{}});
        };
    }

    struct State {
        void finish(Result<Locks> answer) {
            std::unique_lock lock{mutex};
            if (taken) {
                // First, or the session's next request might re-enter them.
                lock.unlock();
                give_back_any(answer);
                lock.lock();
            } else {
                result.emplace(std::move(answer));
            }
            finished = true;
            for (const auto& [mailbox, ticket] : listeners) mailbox->post(ticket);
            lock.unlock();
            changed.notify_all();
        }

        std::optional<Result<Locks>> take() {
            const std::scoped_lock lock{mutex};
            taken = true;
            return std::exchange(result, std::nullopt);
        }

        std::vector<std::pair<Mailbox*, Ticket>> listeners;
        std::stop_source stop;
        std::mutex mutex;
        std::condition_variable changed;
        std::optional<Result<Locks>> result;
        std::atomic<bool> finished = false;
        std::atomic<bool> taken = false;
    };

    ProcessLocal<State> state_;
    bool asked_ = false;  // The GIL guards it.
};

}  // namespace caslock::python
