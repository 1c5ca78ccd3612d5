#pragma once

#include "trial.hpp"

namespace bench {

/// Counts the updates of a lock table's rows with a trigger, which works on SQLite too, where no
/// proxy could. The table must exist.
class WriteCounter {
public:
    explicit WriteCounter(const Table& table);
    WriteCounter(const WriteCounter&) = delete;
    WriteCounter& operator=(const WriteCounter&) = delete;
    ~WriteCounter();

    [[nodiscard]] double count() const;

private:
    void drop() const;

    std::string name_;
    Dialect dialect_;
    std::unique_ptr<Connection> connection_;
};

}  // namespace bench
