#pragma once

#include "client/wakeups.hpp"

#include <stop_token>

namespace caslock::detail {

/// Where a request sleeps. It is woken by a hand-off, by its caller, and by its Client's closing.
struct Bed {
    Bed(Wakeups& all, std::string_view name, std::string_view id, const std::stop_token& cancel,
        const std::stop_token& closing)
        : sleeper{all, name, id},
          on_cancel{cancel, Wake{&sleeper}},
          on_close{closing, Wake{&sleeper}} {}

    struct Wake {
        Wakeups::Sleeper* sleeper;
        void operator()() const { sleeper->wake(); }
    };

    Wakeups::Sleeper sleeper;
    std::stop_callback<Wake> on_cancel;
    std::stop_callback<Wake> on_close;
};

}  // namespace caslock::detail
