// How a scan or a purge walks the table in batches.
#pragma once

#include "store/store.hpp"

namespace caslock::store {

/// The most rows that one Window covers.
inline constexpr int window_rows = 1000;

/// The Window after `previous`, or the first, without its last name. Nothing if it is past
/// `prefix`.
inline std::optional<Window> start_window(std::string_view prefix, const Window* previous) {
    if (previous == nullptr) return Window{std::string{prefix}, std::string{prefix}, ""};
    if (!previous->last.starts_with(prefix)) return std::nullopt;
    // No name holds a NUL, so nothing lies between a name and that name with a byte 1 added.
    return Window{std::string{prefix}, previous->last + '\1', ""};
}

}  // namespace caslock::store
