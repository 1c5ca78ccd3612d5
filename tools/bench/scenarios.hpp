// Each scenario adds its figures and targets to the report. docs/performance.md describes them.
#pragma once

#include "trial.hpp"

namespace bench {

// round_trips.cpp
void round_trips(const Settings& settings, Report& report);
void command_round_trips(const Settings& settings, Report& report);

// uncontended.cpp
void one_thread(const Settings& settings, Report& report);
void python(const Settings& settings, Report& report);
void java(const Settings& settings, Report& report);
void few_threads(const Settings& settings, Report& report);
void many_threads(const Settings& settings, Report& report);
void asynchronous(const Settings& settings, Report& report);
void functions(const Settings& settings, Report& report);
void command(const Settings& settings, Report& report);

// contended.cpp
void few_contenders(const Settings& settings, Report& report);
void many_contenders(const Settings& settings, Report& report);
void crowd(const Settings& settings, Report& report);
void long_hold(const Settings& settings, Report& report);

// crashes.cpp
void crashes(const Settings& settings, Report& report);

// waiters.cpp
void waiters(const Settings& settings, Report& report);
void waiter_growth(const Settings& settings, Report& report);

// capacity.cpp
void held_locks(const Settings& settings, Report& report);
void reaping(const Settings& settings, Report& report);
void reaping_holds(const Settings& settings, Report& report);

enum class OldRows { idle, expired };
/// Creates the lock table, with this many rows that were last used two hours ago.
void fill_with_old_rows(const Table& table, std::size_t rows, OldRows kind);

}  // namespace bench
