#pragma once

#include "support/eventually.hpp"

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <stdexcept>

namespace caslock::test {

/// Keeps what a callback is given, in order. The callback may outlive it.
template <class Value>
class Mailbox {
public:
    [[nodiscard]] std::function<void(Value)> callback() const {
        return [state = state_](Value value) {
            const std::scoped_lock lock{state->mutex};
            state->values.push_back(std::move(value));
        };
    }

    [[nodiscard]] std::size_t size() const {
        const std::scoped_lock lock{state_->mutex};
        return state_->values.size();
    }

    /// Waits for the next one. Throws if none comes.
    Value take() {
        if (!eventually([&] { return size() > 0; })) throw std::runtime_error{"no callback came"};
        const std::scoped_lock lock{state_->mutex};
        auto value = std::move(state_->values.front());
        state_->values.pop_front();
        return value;
    }

private:
    struct State {
        std::mutex mutex;
        std::deque<Value> values;
    };
    std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace caslock::test
