// What the engine asks of the database, and what comes back. Each command is one call of the store.
#pragma once

#include "engine/operations.hpp"
#include "rules/deadlock.hpp"

#include <variant>

namespace caslock::engine {

namespace command {

struct Read {
    store::Access access;
    std::vector<std::string> names{};
};
struct Write {
    std::vector<store::Write> writes{};
};
struct ExplainMiss {
    std::string name;
};
/// Every row that has claims, for deadlock detection.
struct ReadClaimed {
    std::string tag;
};
struct Disconnect {};
using Wait = store::WakeUps::Wait;
/// Of a wake-up lock.
struct GiveUp {
    std::string id;
};

}  // namespace command

using Command =
    std::variant<command::Read, command::Write, command::ExplainMiss, command::ReadClaimed,
                 command::Disconnect, command::Wait, command::GiveUp>;

struct Statement {
    Command command;
    store::Call call{};
};

/// What a statement has told of one name.
struct Reply {
    store::Written version{};  ///< Of a write.
    store::Snapshot seen{};    ///< Of a read.
};

struct Response {
    /// One for each name of a read or a write, and one for ExplainMiss or Disconnect.
    std::vector<Reply> replies{};
    rules::Waits waits{};  ///< Of ReadClaimed.
    std::optional<Failure> failure{};
    store::Traits traits{};
};

}  // namespace caslock::engine
