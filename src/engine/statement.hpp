// What the engine asks of the database, and what comes back. Each command is one call of Store.
#pragma once

#include "engine/operations.hpp"
#include "rules/deadlock.hpp"

#include <variant>

namespace caslock::engine {

namespace command {

struct Fast {
    store::Fast what;
    rules::Request grant;
};
struct Read {
    store::Access access;
};
struct Create {};
struct Reserve {
    Duration duration;
};
struct Enqueue {
    rules::Waiter waiter;
    Time latest;
};
struct Share {
    rules::Grant grant;
    Time latest;
};
struct Refresh {
    rules::Waiter before;
    rules::Waiter after;
};
struct Position {
    std::string id;
};
struct TakeTurn {
    rules::Request grant;
};
struct FindObstacle {};
/// Every row that has claims, for deadlock detection.
struct ReadClaimed {
    std::string tag;
};
struct Disconnect {};

}  // namespace command

using Command = std::variant<command::Fast, command::Read, command::Create, command::Reserve,
                             store::Swap, command::Enqueue, command::Share, store::Amendment,
                             command::Refresh, command::Position, command::TakeTurn,
                             command::FindObstacle, command::ReadClaimed, command::Disconnect>;

struct Step {
    std::string name;
    Command command;
};

struct Statement {
    /// More than one only for Fast and Read. They are then of one kind, and of different names.
    std::vector<Step> steps{};
    store::Call call{};
    bool listen{};  ///< Whether to ask for notifications.
};

struct Reply {
    /// Nothing if a write missed its row. Otherwise a token, a version, a position, or just 0.
    std::optional<std::int64_t> value{};
    /// Of a read, and of a Fast that missed.
    store::Snapshot seen{};
};

struct Response {
    /// One for each step. None after a failure, or for ReadClaimed.
    std::vector<Reply> replies{};
    rules::Waits waits{};  ///< Of ReadClaimed.
    std::optional<Failure> failure{};
    bool reached{};    ///< Whether the database has ever answered.
    bool listening{};  ///< Whether notifications are arriving.
    store::Traits traits{};
};

}  // namespace caslock::engine
