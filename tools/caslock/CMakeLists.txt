find_package(CLI11 REQUIRED)

add_executable(caslock_cli
  admin.cpp alarms.cpp ancestors.cpp arguments.cpp console.cpp database.cpp detached.cpp ending.cpp
  family.cpp flags.cpp guard.cpp help.cpp job.cpp json.cpp lock_table.cpp main.cpp narrator.cpp
  reap.cpp run.cpp signals.cpp terminal.cpp waiting.cpp)
set_target_properties(caslock_cli PROPERTIES OUTPUT_NAME caslock)
target_link_libraries(caslock_cli PRIVATE caslock::caslock
  CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json PkgConfig::utf8proc Threads::Threads)
