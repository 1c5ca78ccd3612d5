#include "runs.hpp"

#include "process.hpp"

#include <sys/resource.h>

#include <algorithm>

namespace bench {

Runs::Runs(const std::string& url, const Table& table, const caslock::test::Command& arguments)
    : command_{command_path(), "--table", table.name, "run"},
      options_{.env = {{"CASLOCK_URL", url}}} {
    command_.insert(command_.end(), arguments.begin(), arguments.end());
    // Each process costs four descriptors here, and the usual soft limit is 1,024.
    rlimit files{};
    caslock::test::checked(getrlimit(RLIMIT_NOFILE, &files), "getrlimit");
    files.rlim_cur = files.rlim_max;
    caslock::test::checked(setrlimit(RLIMIT_NOFILE, &files), "setrlimit");
}

void Runs::start(std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) processes_.emplace_back(command_, options_);
}

std::size_t Runs::running() const {
    return static_cast<std::size_t>(std::count_if(processes_.begin(), processes_.end(),
                                                  std::mem_fn(&caslock::test::Process::running)));
}

void Runs::join(Failures& failed) const {
    for (const auto& process : processes_) {
        const int status = process.wait(std::chrono::minutes{5});
        if (status != 0) failed.add(fmt::format("exit code {}: {}", status, process.err()));
    }
}

}  // namespace bench
