// What the calls that do not block give to their callbacks.
//
//     client.try_acquire_async("job", {.wait = 5s}, [](auto result) {
//         if (result.error()) return log(result.error()->what());
//         if (auto lock = result.get()) start_work(std::move(*lock));
//     });
//
// Such a call throws, and never calls back, if its arguments are invalid, its Client is closed, or
// a thread cannot be started. Otherwise its callback is called exactly once, and never inside the
// call. All callbacks of a Client run in order on one thread, which does nothing else. They may use
// the Client, and even destroy it. One that blocks delays the later ones, but no lease; so it must
// not wait for a lock that a later one is to get or release. What they throw goes to the log.
// Client::close() waits for them.
#pragma once

#include <caslock/error.hpp>
#include <caslock/types.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace caslock {

/// What the blocking form of a call would have returned or thrown.
template <class Value>
class Result {
public:
    Result(Value value) : value_{std::move(value)} {}
    // Copies of an Error share their message, which ThreadSanitizer takes for a race.
    Result(const Error& error) : error_{std::in_place, error.kind(), error.what()} {}

    /// Moves the value out, or throws the error. It throws `invalid` once the value has been taken.
    [[nodiscard]] Value get() {
        if (error_) throw Error{error_->kind(), error_->what()};
        if (!value_)
            throw Error{ErrorKind::invalid,
                        "get() has already taken this result: keep what it returns"};
        return *std::exchange(value_, std::nullopt);
    }
    [[nodiscard]] const std::optional<Error>& error() const noexcept { return error_; }

private:
    std::optional<Value> value_;
    std::optional<Error> error_;
};

template <class Value>
using Callback = std::function<void(Result<Value>)>;

/// Who holds a lock. Its text may hold control characters: see printable() in <caslock/text.hpp>.
struct Holder {
    std::string owner{};
    Token token{};
    Mode mode{};
    std::string note{};

    bool operator==(const Holder&) const = default;
};

/// Ends a Client::watch() when it is destroyed. From then on the callback is not running and is not
/// called again, unless it is the callback itself that destroys this.
class CASLOCK_API Watch {
public:
    /// Watches nothing.
    Watch() noexcept = default;
    Watch(Watch&& other) noexcept;
    Watch& operator=(Watch&& other) noexcept;
    ~Watch();

private:
    friend class Client;
    struct State;
    CASLOCK_PRIVATE explicit Watch(std::shared_ptr<State> state) noexcept;
    std::shared_ptr<State> state_;
};

}  // namespace caslock
