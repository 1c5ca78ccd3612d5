#pragma once

#include "api/request.hpp"

namespace caslock::detail {

/// Asks for all of the names or none, one after another in sorted order. It answers as
/// request_lock() does, with the locks in the order given.
void request_lock_set(Requester requester, std::vector<std::string> names,
                      Callback<std::optional<std::vector<Lock>>> answer);

}  // namespace caslock::detail
