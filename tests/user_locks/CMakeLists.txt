find_package(SQLite3 REQUIRED)
find_library(SQLITE3_ARCHIVE libsqlite3.a REQUIRED)

add_executable(static_sqlite_host static_sqlite_host.cpp sqlite_connection.cpp)
target_link_libraries(static_sqlite_host PRIVATE "${SQLITE3_ARCHIVE}" ${CMAKE_DL_LIBS})

caslock_test(user_locks_test
  SOURCES caller.cpp sqlite_connection.cpp cpp_test.cpp differential_test.cpp extension_test.cpp
          family_test.cpp host_test.cpp migration_test.cpp
  LIBRARIES caslock SQLite::SQLite3
  DEPENDS caslock_cli caslock_sql static_sqlite_host)
