foreach(example nightly_job order_pool leader_election fenced_write schema_migration get_lock_port)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE caslock::caslock)
endforeach()
