cmake_minimum_required(VERSION 3.25)
project(caslock VERSION 1.0.0 LANGUAGES CXX
  DESCRIPTION "Named locks with leases, kept in one SQL table")

option(CASLOCK_SQLITE "Keep locks in SQLite" ON)
option(CASLOCK_POSTGRESQL "Keep locks in PostgreSQL" ON)
option(CASLOCK_MYSQL "Keep locks in MySQL or MariaDB" ON)
option(CASLOCK_TOOLS "Build the command and the SQLite extension" ${PROJECT_IS_TOP_LEVEL})

list(PREPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)

# Inside another project, these choices are that project's.
if(PROJECT_IS_TOP_LEVEL)
  include(CMakeDependentOption)
  option(BUILD_SHARED_LIBS "Build a shared library rather than a static one" ON)
  cmake_dependent_option(BUILD_TESTING "Build the tests, the examples and the benchmark" ON
    "CASLOCK_SQLITE;CASLOCK_POSTGRESQL;CASLOCK_MYSQL;CASLOCK_TOOLS" OFF)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  add_compile_options(-Wall -Wextra -Wconversion)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

add_subdirectory(src)

# Adds each folder that matches a pattern and has a CMakeLists.txt.
function(caslock_add_folders)
  set(lists "")
  foreach(pattern IN LISTS ARGN)
    file(GLOB matches CONFIGURE_DEPENDS "${pattern}/CMakeLists.txt")
    list(APPEND lists ${matches})
  endforeach()
  list(REMOVE_DUPLICATES lists)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory("${folder}")
  endforeach()
endfunction()

if(CASLOCK_TOOLS)
  caslock_add_folders(tools/caslock tools/sqlite-extension)
endif()

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  find_package(SOCI REQUIRED COMPONENTS core sqlite3 postgresql mysql)
  find_package(GTest REQUIRED)
  include(CaslockTest)
  caslock_add_folders(examples tools/bench tests)
endif()
