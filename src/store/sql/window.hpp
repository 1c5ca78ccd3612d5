// How a scan or a purge walks the table in batches.
#pragma once

#include "store/store.hpp"

namespace caslock::store {

/// The most rows that the Window after `previous` covers. Most prefixes have few names, so the
/// first is small.
inline std::int64_t window_rows(const Window* previous) {
    return std::int64_t{previous == nullptr ? 1 : 20} * std::int64_t{page_rows};
}

/// The Window after `previous`, or the first, without its last name. Nothing at the end.
inline std::optional<Window> start_window(std::string_view prefix, const Window* previous) {
    if (previous == nullptr) return Window{std::string{prefix}, std::string{prefix}, ""};
    if (previous->is_last) return std::nullopt;
    return Window{std::string{prefix}, name_after(previous->last), ""};
}

}  // namespace caslock::store
