#pragma once

#include <caslock/events.hpp>

#include <memory>
#include <vector>

namespace caslock::test {

/// Keeps what a Client tells its observer and its log. Thread-safe, and the Client may outlive it.
class Recorder {
public:
    Recorder();

    [[nodiscard]] Observer observer() const;
    [[nodiscard]] Logger logger() const;

    /// So far. Client::close() delivers the rest.
    [[nodiscard]] std::vector<Event> events() const;
    [[nodiscard]] std::size_t count(EventKind kind) const;
    [[nodiscard]] std::string log() const;

    /// Waits for the first event of this kind. Throws if none comes.
    Event await(EventKind kind) const;  // NOLINT(modernize-use-nodiscard)
    /// Waits until the log holds `text`.
    [[nodiscard]] bool logs(std::string_view text) const;

private:
    struct State;
    std::shared_ptr<State> state_;
};

}  // namespace caslock::test
