#pragma once

#include "failures.hpp"

#include "support/process.hpp"

namespace bench {

/// Many `caslock run` at once. Those that are left are killed with this.
class Runs {
public:
    /// `arguments` follow `run`.
    Runs(const std::string& url, const Table& table, const caslock::test::Command& arguments);

    void start(std::size_t count);
    [[nodiscard]] std::size_t started() const { return processes_.size(); }
    [[nodiscard]] std::size_t running() const;
    /// Waits for the end of all, and adds those that did not exit with 0 to `failed`.
    void join(Failures& failed) const;

private:
    caslock::test::Command command_;
    caslock::test::ProcessOptions options_;
    std::vector<caslock::test::Process> processes_;
};

}  // namespace bench
