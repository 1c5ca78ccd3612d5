// What the arguments of the GET_LOCK family mean in each flavour.
#pragma once

#include <caslock/user_locks.hpp>

namespace caslock::detail {

/// The name in the table, or nothing where the answer is NULL. Throws `invalid`.
std::optional<std::string> stored_name(const UserLocks::Name& name, Flavour flavour);

/// The value of AcquireOptions::wait, or nothing where the answer is NULL. Throws `invalid`.
std::optional<Duration> wait_limit(UserLocks::Timeout timeout, Flavour flavour);

}  // namespace caslock::detail
