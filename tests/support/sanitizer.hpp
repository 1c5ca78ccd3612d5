#pragma once

namespace caslock::test {

/// Whether this build runs under a sanitizer, and so many times slower.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool sanitized = true;
#else
inline constexpr bool sanitized = false;
#endif

}  // namespace caslock::test
