cmake_minimum_required(VERSION 3.25)
project(caslock VERSION 1.0.0 LANGUAGES CXX
  DESCRIPTION "Named locks with leases, kept in one SQL table")

option(CASLOCK_SQLITE "Keep locks in SQLite" ON)
option(CASLOCK_POSTGRESQL "Keep locks in PostgreSQL" ON)
option(CASLOCK_MYSQL "Keep locks in MySQL or MariaDB" ON)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wconversion)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

add_subdirectory(src)
