#pragma once

#include "support/process.hpp"

#include <caslock/types.hpp>

namespace caslock::test {

/// Another process with a Client and one Session. worker_main.cpp lists its orders.
class Worker : public Process {
public:
    Worker(const std::string& url, const std::string& table, const ProcessOptions& options = {});

    /// Gives an order without waiting. They are carried out in turn.
    void tell(const std::string& order) const { write(order + '\n'); }
    [[nodiscard]] bool has_answer() const;
    /// Waits for the next answer. Throws if none comes.
    std::string answer();
    std::string ask(const std::string& order);

    /// The token in the next answer. Throws unless that is a grant.
    Token grant();
    /// Acquires, as in `hold("name lease=2s")`.
    Token hold(const std::string& request);
    /// Kills it with SIGKILL, and waits until it is gone.
    void crash() const;
    /// Returns once it can no longer be granted the lock.
    void crash_while_waiting() const;

private:
    std::size_t read_{};
};

}  // namespace caslock::test
