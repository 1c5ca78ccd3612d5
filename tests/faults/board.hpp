// The memory that a test shares with its workers. Orders go one way and the history the other, so
// a record costs no system call and survives the SIGKILL of its writer.
#pragma once

#include "history.hpp"

#include "support/descriptor.hpp"

#include <atomic>
#include <stdexcept>
#include <string>

namespace caslock::faults {

/// A list that many processes append to. A record whose writer died half-way is left out.
template <class Record, std::size_t Capacity>
class Journal {
public:
    /// Only the caller may use the result, until all writers have ended.
    Record& append(const Record& record) {
        const auto index = size_++;
        if (index >= Capacity) throw std::length_error{"the history is full: split the run"};
        auto& slot = slots_.at(index);
        slot.record = record;
        slot.whole = true;
        return slot.record;
    }

    [[nodiscard]] std::size_t size() const { return std::min(size_.load(), Capacity); }

    [[nodiscard]] std::vector<Record> records() const {
        std::vector<Record> all;
        for (std::size_t index = 0; index < size(); ++index) {
            if (const auto& slot = slots_.at(index); slot.whole) all.push_back(slot.record);
        }
        return all;
    }

private:
    struct Slot {
        Record record;
        std::atomic<bool> whole;
    };
    std::atomic<std::size_t> size_;
    std::array<Slot, Capacity> slots_;
};

enum class Workload { mixed, fenced_counter, unfenced_counter };

enum class Phase {
    faults,
    calm,   ///< The faults have stopped, and holds are short.
    sweep,  ///< Nobody holds anything, and the first worker makes sure that the table agrees.
};

/// Where in its transaction the next holder of the counter is to stop itself.
enum class PausePoint { nowhere, before_write, before_commit };

inline constexpr std::size_t worker_count = 4;
inline constexpr std::size_t max_threads = 32;
inline constexpr std::size_t squatted_names = 128;

using UrlText = FixedText<1024>;

struct WorkerSlot {
    UrlText url;
    /// For the application's own SQL, which passes no proxy.
    UrlText direct_url;
    std::atomic<Duration> clock_offset;
    std::atomic<std::size_t> threads;
    /// How often each thread has got its work done.
    std::array<std::atomic<std::size_t>, max_threads> successes;
};

/// It starts as zero bytes, and only the pages in use take memory.
struct Board {
    Workload workload;
    bool sql_sessions;
    FixedText<64> table;
    std::array<WorkerSlot, worker_count> workers;

    std::atomic<Phase> phase;
    /// Whether to make grants as fast as possible.
    std::atomic<bool> hurry;
    std::atomic<bool> disk_full;
    std::atomic<PausePoint> pause_point;
    std::atomic<pid_t> paused;
    std::atomic<bool> swept;
    /// Tells rivals when an attempt is the most likely to show a flaw.
    std::array<std::atomic<Instant>, squatted_names> squatter_deadlines;

    std::atomic<std::size_t> takeovers;
    std::atomic<std::size_t> reclaims;
    std::atomic<std::size_t> revocations;
    std::atomic<std::size_t> purges;
    Journal<Hold, 16'000'000> holds;
    Journal<Call, 4'000'000> calls;
    Journal<Commit, 4'000'000> commits;
};

/// Maps a Board into this process.
class SharedBoard {
public:
    /// A new one.
    SharedBoard();
    /// The one that has this path() in a living process.
    explicit SharedBoard(const std::string& path);
    SharedBoard(const SharedBoard&) = delete;
    SharedBoard& operator=(const SharedBoard&) = delete;
    ~SharedBoard();

    [[nodiscard]] std::string path() const;
    Board& operator*() const { return *board_; }
    Board* operator->() const { return board_; }

private:
    explicit SharedBoard(test::Descriptor file);

    test::Descriptor file_;
    Board* board_{};
};

}  // namespace caslock::faults
