#pragma once

/// Marks an internal that the drivers use. The shared library exports it for its own modules alone,
/// so it is no part of the ABI, and must be in caslock::detail or caslock::store.
#define CASLOCK_FOR_DRIVERS __attribute__((visibility("default")))
