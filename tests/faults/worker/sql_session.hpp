#pragma once

#include "roles.hpp"

namespace caslock::faults {

/// Takes the locks of the other roles with the PostgreSQL functions, on a connection of its own.
std::unique_ptr<Role> sql_session_role();

}  // namespace caslock::faults
