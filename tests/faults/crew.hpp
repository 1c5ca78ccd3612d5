#pragma once

#include "board.hpp"
#include "checker.hpp"

#include "support/process.hpp"

#include <mutex>

namespace caslock::faults {

struct CrewOptions {
    Workload workload{};
    /// Whether SQL sessions take the locks too, with the PostgreSQL functions.
    bool sql_sessions{};
    std::string url{};
    std::string table{"caslock_locks"};
    /// Where each worker's Client connects, if not to `url`.
    std::vector<std::string> worker_urls{};
    /// Where each worker's own SQL goes, if not to `url`.
    std::vector<std::string> sql_urls{};
    Duration clock_offset{};
    std::uint64_t seed{};
};

/// The worker processes of one test, and their history. A worker that crashes, prints an error or
/// makes no progress fails the running test.
class Crew {
public:
    /// Creates the tables, and returns when every thread of every worker is at work.
    explicit Crew(const CrewOptions& options);

    [[nodiscard]] Board& board() const { return *board_; }

    /// Different threads may use different workers at once.
    void start(std::size_t worker);
    void kill(std::size_t worker);
    [[nodiscard]] const test::Process& process(std::size_t worker) const;

    /// Thread-safe.
    void note(const Fault& fault);
    [[nodiscard]] std::vector<Fault> faults() const;

    /// Call it when the faults have stopped. Every thread must get its work done again, every lock
    /// must come free, and every worker must end cleanly.
    History finish();

private:
    bool await_progress();

    SharedBoard board_;
    std::uint64_t seed_;
    Instant start_{LeaseClock::now()};
    std::array<std::optional<test::Process>, worker_count> processes_;
    std::array<std::uint64_t, worker_count> lives_{};
    mutable std::mutex mutex_;
    std::vector<Fault> faults_;
};

/// Fails the running test with the first few violations of each rule. Returns how many there are.
std::size_t expect_no_violation(const History& history);

/// A number from the environment, such as CASLOCK_FAULTS_SEED.
std::uint64_t number_from_environment(const char* variable, std::uint64_t otherwise);

}  // namespace caslock::faults
