#include "worker.hpp"

#include "support/files.hpp"

#include <fmt/format.h>

namespace caslock::test {
namespace {

Process start_worker(const std::string& language) {
    return Process{{built_path("clients/" + language + "/worker")}};
}

}  // namespace

Worker::Worker(std::string language)
    : language_{std::move(language)}, process_{start_worker(language_)} {}

void Worker::replace() {
    process_ = start_worker(language_);
    clients_.clear();
}

Tag Worker::send(const std::string& command) {
    auto tag = fmt::format("#{}", ++last_tag_);
    process_.write(tag + ' ' + command + '\n');
    return tag;
}

bool Worker::has_answered(const Tag& tag) const {
    return process_.out().find(tag + ' ') != std::string::npos;
}

std::string Worker::answer(const Tag& tag) const {
    std::string line;
    const auto answered = [&] {
        const auto out = '\n' + process_.out();
        const auto start = out.find('\n' + tag + ' ');
        const auto end = start == std::string::npos ? start : out.find('\n', start + 1);
        if (end != std::string::npos) line = out.substr(start, end - start).substr(tag.size() + 2);
        return !line.empty() || !process_.running();
    };
    if (eventually(answered) && !line.empty()) return line;
    throw std::runtime_error{
        fmt::format("{} did not answer {}:\n{}{}", language_, tag, process_.out(), process_.err())};
}

std::string Worker::outcome(const Tag& tag) const {
    const auto line = answer(tag);
    if (!line.starts_with("error ")) return line.substr(0, line.find(' '));
    fmt::print("{} {} {}\n", language_, tag, line);
    return line.substr(0, line.find(' ', line.find(' ') + 1));
}

Tag Worker::open(const std::string& url, milliseconds timeout) {
    auto tag = send(fmt::format("open {} {}", timeout.count(), url));
    if (answer(tag) != "ok") throw std::runtime_error{language_ + ": " + answer(tag)};
    clients_.push_back(tag);
    return tag;
}

void Worker::close_clients() {
    for (const auto& client : std::exchange(clients_, {})) send("close " + client);
}

Tag Worker::request(const Tag& client, const std::string& name, milliseconds wait,
                    milliseconds lease) {
    return send(fmt::format("acquire {} {} {} {}", client, lease.count(), wait.count(), name));
}

Tag Worker::acquire(const Tag& client, const std::string& name, milliseconds lease) {
    auto lock = request(client, name, patience, lease);
    std::ignore = token(lock);
    return lock;
}

Token Worker::token(const Tag& lock) const {
    const auto line = answer(lock);
    if (!line.starts_with("granted ")) throw std::runtime_error{language_ + ": " + line};
    return std::stoll(line.substr(line.find(' ')));
}

bool Worker::told_of_loss(const Tag& lock) const {
    return process_.out().find(lock + " lost\n") != std::string::npos;
}

}  // namespace caslock::test
