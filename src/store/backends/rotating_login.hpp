// Credentials that change while a Client lives.
#pragma once

#include "store/backends/url.hpp"
#include "store/connection/connection.hpp"

namespace caslock::store {

using OpenDatabase = std::function<std::unique_ptr<Database>(const Url&)>;

/// The database of `url`. If `options` has a callback for the password or the URL, it asks that at
/// each connect.
std::unique_ptr<Database> open_with_login(OpenDatabase open, const Url& url,
                                          const ClientOptions& options);

}  // namespace caslock::store
