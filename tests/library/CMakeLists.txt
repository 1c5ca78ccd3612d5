# The library as its users see it: public headers, the table's format, and real processes.
add_executable(library_worker harness/worker_main.cpp)
target_link_libraries(library_worker PRIVATE caslock fmt::fmt)

file(GLOB cases CONFIGURE_DEPENDS *_test.cpp)
# It replaces operator new.
list(FILTER cases EXCLUDE REGEX out_of_memory)
caslock_test(out_of_memory_test SOURCES out_of_memory_test.cpp LIBRARIES caslock)

caslock_test(library_test
  SOURCES ${cases} harness/expect_error.cpp harness/fixture.cpp harness/network.cpp
    harness/pending.cpp harness/recorder.cpp harness/time_zone.cpp harness/user.cpp
    harness/worker.cpp
  LIBRARIES caslock
  DEPENDS library_worker)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES
  "${CMAKE_CURRENT_SOURCE_DIR}/weights.cmake")
