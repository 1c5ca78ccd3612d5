#include "worker.hpp"

#include "support/files.hpp"

#include <csignal>

namespace caslock::test {

Worker::Worker(const std::string& url, const std::string& table, const ProcessOptions& options)
    : Process{{built_path("bin/library_worker"), url, table}, options} {}

bool Worker::has_answer() const { return out().find('\n', read_) != std::string::npos; }

std::string Worker::answer() {
    if (!eventually([&] { return has_answer() || !running(); }) || !has_answer()) {
        throw std::runtime_error{"the worker does not answer:\n" + out() + err()};
    }
    const auto unread = out().substr(read_);
    auto line = unread.substr(0, unread.find('\n'));
    read_ += line.size() + 1;
    return line;
}

std::string Worker::ask(const std::string& order) {
    tell(order);
    return answer();
}

Token Worker::grant() {
    const std::string granted = "granted ";
    const auto line = answer();
    if (!line.starts_with(granted)) throw std::runtime_error{"no grant, but " + line};
    return std::stoll(line.substr(granted.size()));
}

Token Worker::hold(const std::string& request) {
    tell("acquire " + request);
    return grant();
}

void Worker::crash() const {
    signal(SIGKILL);
    wait();
}

// A grant that it had asked for can land for a second, and nothing shows that it is on its way.
void Worker::crash_while_waiting() const {
    crash();
    std::this_thread::sleep_for(std::chrono::seconds{1});
}

}  // namespace caslock::test
