#pragma once

#if __cplusplus < 202002L
#error "caslock needs C++20: compile with -std=c++20"
#endif

/// Marks what the shared library exports. Everything else is hidden.
#define CASLOCK_API __attribute__((visibility("default")))
#define CASLOCK_PRIVATE __attribute__((visibility("hidden")))
