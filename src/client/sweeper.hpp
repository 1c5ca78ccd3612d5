#pragma once

#include "client/table.hpp"

#include <atomic>
#include <list>
#include <thread>

namespace caslock::detail {

/// Goes on withdrawing the requests whose row could not be written when they ended. Left there,
/// they would hold up the queue, and could look like part of a deadlock. Thread-safe.
class Sweeper {
public:
    static constexpr Duration interval = 25ms;

    explicit Sweeper(Table& table) : table_{table} {}
    ~Sweeper() { stop(); }

    /// Beyond a backlog of 1,024 it is left to expire.
    void add(std::string_view name, std::string_view id);
    void stop();

private:
    struct Leftover {
        std::string name;
        std::string id;
        Instant expires;
        Race race{};
    };

    void run();
    /// Returns false if the database did not answer.
    bool sweep(std::list<Leftover>& leftovers);

    Table& table_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::list<Leftover> backlog_;
    std::atomic<bool> stopping_ = false;
    std::thread thread_;
};

}  // namespace caslock::detail
