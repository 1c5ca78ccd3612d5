# A user's project. It takes caslock from the git URL in FROM_GIT, from the folder in FROM_FOLDER,
# or else as installed. It names no C++ standard and no other library. LANGUAGE is CXX or C, and
# is the only one that it enables.
cmake_minimum_required(VERSION 3.25)
set(LANGUAGE CXX CACHE STRING "CXX or C")
project(consumer ${LANGUAGE})
include(CTest)

if(FROM_GIT)
  include(FetchContent)
  FetchContent_Declare(caslock GIT_REPOSITORY "${FROM_GIT}" GIT_TAG main)
  FetchContent_MakeAvailable(caslock)
elseif(FROM_FOLDER)
  add_subdirectory("${FROM_FOLDER}" caslock)
else()
  find_package(caslock 1.0 REQUIRED)
endif()

if(LANGUAGE STREQUAL C)
  add_executable(consumer consumer.c)
  target_link_libraries(consumer PRIVATE caslock::c)
else()
  add_executable(consumer consumer.cpp)
  target_link_libraries(consumer PRIVATE caslock::caslock)
endif()
