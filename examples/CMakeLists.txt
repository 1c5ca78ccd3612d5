foreach(example asio_coroutines fenced_write get_lock_port leader_election nightly_job order_pool
    schema_migration)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE caslock::caslock)
endforeach()
