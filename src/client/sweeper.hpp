#pragma once

#include "client/table.hpp"

#include <atomic>
#include <list>
#include <thread>

namespace caslock::detail {

/// Goes on with the writes that could not be made when their calls ended: withdrawals, releases and
/// minimum holds. A request that was left in its row would hold up the queue, and could look like
/// part of a deadlock. Thread-safe.
class Sweeper {
public:
    static constexpr Duration interval = 25ms;

    struct Write {
        std::string name;
        Table::Rule rule;
        /// Whether it still matters.
        std::function<bool()> wanted;
        Durability durability = Durability::relaxed;
        /// Takes the reading that the rule worked on.
        std::function<void(const Snapshot&)> done{};
        Race race{};
    };

    explicit Sweeper(Table& table) : table_{table} {}
    ~Sweeper() { stop(); }

    /// Beyond a backlog of 65,536, or with no thread to be had, the row is left to expire.
    void add(Write write) noexcept;
    /// Starts no more tries, and takes no more writes.
    void request_stop() noexcept;
    /// Waits for the try under way, and gives the backlog a last one of at most a second.
    void stop() noexcept;

private:
    void run();
    /// Gives each write `limit`. Returns false if the database did not answer.
    bool sweep(std::list<Write>& writes, Duration limit, const std::function<bool()>& interrupted);

    Table& table_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::list<Write> backlog_;
    std::atomic<bool> stopping_ = false;
    std::thread thread_;
};

}  // namespace caslock::detail
