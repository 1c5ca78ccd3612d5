#pragma once

#include "base/random.hpp"
#include "runtime/runtime.hpp"

namespace caslock::runtime {

/// For the calls of a Store that go round the engine, since they are not about one lock's state.
/// Calls `work(call)` again as engine::Retries allows.
template <class Work>
auto retrying(Runtime& runtime, Duration timeout, std::string_view name, const Work& work) {
    const auto brief = std::min(timeout, engine::brief_try);
    const auto end = detail::now() + timeout;
    for (engine::Retries retries;;) {
        const auto began = detail::now();
        try {
            return work(store::Call{std::max(end, began + brief)});
        } catch (const Error& error) {
            const auto step = retries.after({error.kind()}, {began, 0, detail::now()},
                                            {{}, {}, brief, runtime.store().traits().reached});
            if (!step) throw;
            const auto pause = detail::jitter(*step);
            runtime.events().dispatch(
                {EventKind::retried, std::string{name}, 0, pause, error.what()});
            std::this_thread::sleep_for(pause);
        }
    }
}

}  // namespace caslock::runtime
