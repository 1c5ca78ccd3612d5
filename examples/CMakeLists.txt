foreach(example asio_coroutines fenced_write get_lock_port leader_election nightly_job order_pool
    schema_migration)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE caslock::caslock)
endforeach()
add_executable(move_to_postgresql move_to_postgresql/worker.cpp)
target_link_libraries(move_to_postgresql PRIVATE caslock::caslock)

# Boost 1.74 finds the standard's coroutines only with GCC.
target_compile_definitions(asio_coroutines PRIVATE
  BOOST_ASIO_HAS_CO_AWAIT=1 BOOST_ASIO_HAS_STD_COROUTINE=1)
