// The commands and their flags, as data: what is parsed and what --help shows.
#pragma once

#include "options/arguments.hpp"

#include <span>
#include <string_view>

namespace caslock::cli {

/// The parsed flags, before they are checked against each other.
struct RawArguments {
    Arguments arguments{};
    std::vector<std::string> also{};
    std::optional<std::string> shell_command{};
    std::optional<Duration> grace{};
    std::optional<int> break_after{};
    std::optional<Duration> break_min_age{};
    std::optional<std::string> once_per{};
    std::vector<std::string> schedules{};
    std::optional<std::string> time_zone{};
    std::optional<std::string> period_start{};
    bool nonblock{};
    bool exclusive{};
    bool per_host{};
};

struct Flag {
    std::string_view names;  ///< "-w,--wait": the first long one is used in messages.
    std::string_view value;  ///< What --help calls its value; empty if it takes none.
    std::string_view help;
    void (*apply)(RawArguments& raw, const std::string& value);
    bool repeats{};

    [[nodiscard]] std::vector<std::string_view> spellings() const;
    [[nodiscard]] bool is_spelled(std::string_view word) const;
};

struct Command {
    std::string_view name;
    std::string_view operand;  ///< "NAME", "[NAME]", "DIALECT" or empty.
    std::string_view usage;    ///< What follows the flags.
    std::string_view summary;
    std::string_view example;
    Action action;
    std::vector<Flag> flags;
};

std::span<const Command> commands();

/// The flags that stand before COMMAND, or, given one, after it.
std::vector<Flag> database_flags(const Command* command = nullptr);

}  // namespace caslock::cli
