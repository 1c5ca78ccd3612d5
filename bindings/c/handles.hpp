// The handles that more than one file looks into.
#pragma once

#include <caslock/caslock.h>
#include <caslock/caslock.hpp>

struct caslock_client_options {
    caslock::ClientOptions options;
};

struct caslock_acquire_options {
    caslock::AcquireOptions options;
};

struct caslock_cancel {
    std::stop_source source;
};

struct caslock_locker {
    caslock::Locker& verbs;
};

struct caslock_client {
    caslock::Client client;
    caslock_locker locker{client};
};

struct caslock_lock {
    caslock::Lock lock;
    /// The registration of the callback for a loss. It ends before the Lock.
    std::shared_ptr<void> on_lost{};
};
