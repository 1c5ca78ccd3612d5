foreach(example fenced_write get_lock_port leader_election nightly_job order_pool schema_migration)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE caslock::caslock)
endforeach()
add_executable(move_to_postgresql move_to_postgresql/worker.cpp)
target_link_libraries(move_to_postgresql PRIVATE caslock::caslock)

add_executable(nightly_job_c nightly_job.c)
target_link_libraries(nightly_job_c PRIVATE caslock::c)
target_compile_options(nightly_job_c PRIVATE -pedantic)
# A sanitizer among the C++ flags must reach the link.
set_target_properties(nightly_job_c PROPERTIES LINKER_LANGUAGE CXX UNITY_BUILD OFF)
