pkg_check_modules(uriparser REQUIRED IMPORTED_TARGET liburiparser)
pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)
pkg_check_modules(libmariadb REQUIRED IMPORTED_TARGET libmariadb)

# What needs no GoogleTest, so that worker programs and the benchmark can use it too.
add_library(caslock_harness STATIC
  backend.cpp caller.cpp cluster.cpp database.cpp files.cpp process.cpp proxy.cpp psql.cpp
  server.cpp url.cpp)
target_include_directories(caslock_harness PUBLIC ..)
target_compile_definitions(caslock_harness PRIVATE
  CASLOCK_SOURCE_DIR="${PROJECT_SOURCE_DIR}" CASLOCK_BINARY_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(caslock_harness
  PUBLIC SOCI::soci_core fmt::fmt Threads::Threads
  PRIVATE SOCI::soci_sqlite3 SOCI::soci_postgresql SOCI::soci_mysql PkgConfig::uriparser
    PkgConfig::libpq PkgConfig::libmariadb)

add_library(caslock_test_support STATIC backend_test.cpp)
target_link_libraries(caslock_test_support PUBLIC caslock_harness GTest::gtest)
target_precompile_headers(caslock_test_support PRIVATE
  <gtest/gtest.h> <fmt/format.h> <chrono> <condition_variable> <filesystem> <future> <thread>)

caslock_test(support_test SOURCES support_test.cpp)
