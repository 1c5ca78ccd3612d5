#pragma once

#include <caslock/caslock.hpp>

namespace caslock::sql {

/// The one Client of this process for a URL and table. It is closed when its last user lets go.
std::shared_ptr<Client> shared_client(const std::string& url, const std::string& table);

}  // namespace caslock::sql
