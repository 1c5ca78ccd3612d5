# The library as its users see it: public headers, the table's format, and real processes.
add_executable(library_worker harness/worker_main.cpp)
target_link_libraries(library_worker PRIVATE caslock fmt::fmt)

file(GLOB cases CONFIGURE_DEPENDS *_test.cpp)
caslock_test(library_test
  SOURCES ${cases} harness/expect_error.cpp harness/fixture.cpp harness/network.cpp
    harness/pending.cpp harness/recorder.cpp harness/time_zone.cpp harness/user.cpp
    harness/worker.cpp
  LIBRARIES caslock
  DEPENDS library_worker)
