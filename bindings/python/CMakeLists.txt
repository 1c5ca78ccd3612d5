# The Python package's extension module. pip builds it: see pyproject.toml.
cmake_minimum_required(VERSION 3.25)
project(caslock_python LANGUAGES CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# The wheel carries its own library.
block()
  set(BUILD_SHARED_LIBS OFF)
  add_subdirectory(../.. caslock EXCLUDE_FROM_ALL)
endblock()

nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS native/module.cpp)
target_link_libraries(_native PRIVATE caslock::caslock)
target_compile_options(_native PRIVATE -Wall -Wextra -Wconversion)
# Another module of the process may use another release of the library.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS _native LIBRARY DESTINATION caslock)
