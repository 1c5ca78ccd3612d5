#pragma once

#include <caslock/admin.hpp>

namespace caslock::detail {

/// See Admin::reap(). The options have been checked.
ReapSummary reap(Core& core, const ReapOptions& options,
                 const std::function<void(const Reaped&)>& report);

}  // namespace caslock::detail
