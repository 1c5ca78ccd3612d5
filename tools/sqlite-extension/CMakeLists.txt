# It reaches the host's SQLite only through the table of routines that it is handed.
find_package(SQLite3 3.31 REQUIRED)

add_library(caslock_sql MODULE
  all_locks_table.cpp connection.cpp extension.cpp functions.cpp host.cpp interrupt.cpp
  shared_client.cpp)
target_include_directories(caslock_sql SYSTEM PRIVATE ${SQLite3_INCLUDE_DIRS})
target_link_libraries(caslock_sql PRIVATE caslock::caslock fmt::fmt Threads::Threads)
set_target_properties(caslock_sql PROPERTIES PREFIX "")

# SQLite unloads an extension with its last connection, when threads may still run its code.
target_link_options(caslock_sql PRIVATE LINKER:-z,nodelete LINKER:--as-needed
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
