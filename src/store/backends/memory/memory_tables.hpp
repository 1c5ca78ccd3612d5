#pragma once

#include "store/backends/memory/memory_table.hpp"

namespace caslock::store {

/// The tables of one `memory:` URL. Thread-safe.
class MemoryTables : public std::enable_shared_from_this<MemoryTables> {
public:
    /// Those that `memory:` or `memory:NAME` means in this process. They live as long as anything
    /// refers to one of them. Throws Error `invalid` for any other URL.
    static std::shared_ptr<MemoryTables> at(std::string_view url);

    explicit MemoryTables(std::string url) : url_{std::move(url)} {}

    /// Makes it if need be.
    std::shared_ptr<MemoryTable> table(std::string_view name);

    // As for one table, but for all. An outage also covers those that are made during it.
    void set_available(bool available);
    bool force_loss(std::string_view name, Time now);

private:
    const std::string url_;
    std::mutex mutex_;
    std::map<std::string, MemoryTable> tables_;
    bool available_ = true;
};

}  // namespace caslock::store
