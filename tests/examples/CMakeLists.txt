caslock_test(examples_test SOURCES examples_test.cpp LIBRARIES caslock
  DEPENDS asio_coroutines fenced_write get_lock_port leader_election nightly_job order_pool
    schema_migration)
