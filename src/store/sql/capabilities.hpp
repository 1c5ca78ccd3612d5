// What a server may have beyond SELECT, INSERT, DELETE, a conditional UPDATE with its row count,
// and a clock. No guarantee needs any of it.
#pragma once

#include <array>
#include <compare>
#include <initializer_list>
#include <string_view>

namespace caslock::store {

/// Those that a statement can best do without come last.
enum class Capability {
    live_clock,     ///< A write can read the clock again after it has waited for a lock.
    returning,      ///< A write tells the version that it made. Those from `edits` on need this.
    on_conflict,    ///< An INSERT can pass over a row that exists.
    skip_locked,    ///< Rows can be locked, and a write can pass over those that are.
    edits,          ///< String functions can change one claim in place.
    batches,        ///< One statement can take many names.
    settings,       ///< A statement can carry its own settings.
    notifications,  ///< The server has named locks, with which a write can wake a waiter.
};

inline constexpr std::array<std::string_view, 8> capability_names{
    "live-clock", "returning", "on-conflict", "skip-locked",
    "edits",      "batches",   "settings",    "notifications"};

inline std::string_view to_string(Capability one) {
    return capability_names.at(static_cast<std::size_t>(one));
}

class Capabilities {
public:
    constexpr Capabilities(std::initializer_list<Capability> some = {}) {
        for (const auto one : some) bits_ |= bit(one);
    }

    static constexpr Capabilities all() { return from_bits((1U << capability_names.size()) - 1); }
    /// Those of the plain dialect.
    static constexpr Capabilities plain() { return {Capability::live_clock}; }

    [[nodiscard]] constexpr bool has(Capability one) const {
        const auto needed = bit(one) | (one >= Capability::edits ? bit(Capability::returning) : 0);
        return (bits_ & needed) == needed;
    }
    [[nodiscard]] constexpr Capabilities with(Capability one) const {
        return from_bits(bits_ | bit(one));
    }
    [[nodiscard]] constexpr Capabilities without(Capabilities some) const {
        return from_bits(bits_ & ~some.bits_);
    }

    auto operator<=>(const Capabilities&) const = default;

private:
    static constexpr unsigned bit(Capability one) { return 1U << static_cast<unsigned>(one); }
    static constexpr Capabilities from_bits(unsigned bits) {
        Capabilities some;
        some.bits_ = bits;
        return some;
    }

    unsigned bits_ = 0;
};

inline constexpr auto every_capability = [] {
    std::array<Capability, capability_names.size()> every{};
    for (std::size_t i = 0; i < every.size(); ++i) every.at(i) = static_cast<Capability>(i);
    return every;
}();

}  // namespace caslock::store
