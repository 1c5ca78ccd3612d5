// The wait for a lock, as `run`, `hold` and `acquire` share it.
#pragma once

#include "options/arguments.hpp"
#include "output/progress_printer.hpp"
#include "supervisor/signals.hpp"

namespace caslock::cli {

/// Calls `request` with the options of the command line, cancelled by a signal that asks to end.
/// Returns that signal, or 0. A request may still have been granted just before the signal.
/// `abandoned` is asked each second, and cancels it too.
int wait_for_lock(Client& client, const Arguments& arguments, const Signals& signals,
                  ProgressPrinter& progress,
                  const std::function<void(const AcquireOptions&)>& request,
                  const std::function<bool()>& abandoned = {});

/// Returns early when `cancel` is stopped.
void pause_for(Duration duration, const std::stop_token& cancel);

}  // namespace caslock::cli
