#pragma once

#include <caslock/types.hpp>

#include <optional>

namespace caslock::store {

/// The parameters of a server's URL that are for caslock itself.
struct UrlOptions {
    bool plain{};
    std::optional<Duration> max_clock_skew{};

    bool operator==(const UrlOptions&) const = default;
};

}  // namespace caslock::store
