#pragma once

#include "base/descriptor.hpp"
#include "store/wake_ups.hpp"

#include <map>
#include <memory>
#include <mutex>

namespace caslock::store {

/// For a database that only this host uses. A wake-up lock is a listening socket in the abstract
/// namespace. A waiter connects to it, and nothing is ever sent: the kernel hangs up when it
/// closes.
class LocalWakeUps final : public WakeUps {
public:
    void wait(const Wait& wait, const Call& call) override;
    void take(const std::string& id) override;
    void give_up(const std::string& id, const Call& call) noexcept override;
    void interrupt() override;

private:
    struct Taken {
        detail::Descriptor listener;
        /// Kept from wait to wait, since each connection stays in the backlog of the one ahead.
        std::string ahead{};
        std::shared_ptr<const detail::Descriptor> connection{};
    };

    Taken& taken(const std::string& id);

    std::mutex mutex_;
    std::map<std::string, Taken> taken_;
    bool interrupted_ = false;
};

}  // namespace caslock::store
