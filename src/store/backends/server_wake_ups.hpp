#pragma once

#include "store/connection/executor.hpp"

namespace caslock::store {

/// A wake-up lock is the server's own named lock, so it belongs to a connection. Each has one at
/// most, and is still free for other statements. The Executor takes and gives it up within a write.
class ServerWakeUps final : public WakeUps {
public:
    explicit ServerWakeUps(Executor& executor) : executor_{executor} {}

    void wait(const Wait& wait, const Call& call) override;
    void take(const std::string& /*id*/) override {}
    void give_up(const std::string& id, const Call& call) noexcept override;
    void interrupt() override;

private:
    void block(Connection& connection, const Wait& wait, Instant deadline);

    Executor& executor_;
    std::mutex mutex_;
    std::set<Connection*> blocked_;
    bool interrupted_ = false;
};

}  // namespace caslock::store
