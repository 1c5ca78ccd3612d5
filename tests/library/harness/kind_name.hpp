#pragma once

#include <caslock/error.hpp>

#include <string_view>

namespace caslock::test {

constexpr std::string_view kind_name(ErrorKind kind) {
    switch (kind) {
        case ErrorKind::invalid:
            return "invalid";
        case ErrorKind::unavailable:
            return "unavailable";
        case ErrorKind::refused:
            return "refused";
        case ErrorKind::table:
            return "table";
        case ErrorKind::lost:
            return "lost";
        case ErrorKind::deadlock:
            return "deadlock";
        case ErrorKind::cancelled:
            return "cancelled";
    }
    return "unknown";
}

}  // namespace caslock::test
