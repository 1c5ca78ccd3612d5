// Telling the database that holds have ended.
#pragma once

#include "client/core.hpp"

namespace caslock::detail {

/// Throws `lost` if the hold had been lost. After `unavailable`, it goes on in the background.
void release(const std::shared_ptr<Hold>& hold);

/// For a hold that its caller was never given: it also drops the minimum hold. Never throws Error.
void withdraw(Hold& hold);

/// For Core::close(). When the database fails, it leaves the rest to their leases.
void release_all(Core& core, const Holds& holds);

[[noreturn]] void fail_lost(std::string_view name, std::string_view why);

}  // namespace caslock::detail
