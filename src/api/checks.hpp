// Each throws `invalid` for an option that is out of its range.
#pragma once

#include <caslock/options.hpp>

namespace caslock::detail {

void check(const ClientOptions& options);
void check(const AcquireOptions& options);
void check(const ReapOptions& options);
void check_lease(Duration lease);
void check_prefix(std::string_view prefix);

}  // namespace caslock::detail
