// For bindings, which must notice a fork before they touch anything that threads share.
#pragma once

#include <caslock/types.hpp>

namespace caslock {

/// As getpid(), but with no system call. It is right after any fork, also one that runs no
/// handlers.
CASLOCK_API int process_id() noexcept;

}  // namespace caslock
