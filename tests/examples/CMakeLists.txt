caslock_test(examples_test SOURCES examples_test.cpp move_test.cpp LIBRARIES caslock
  DEPENDS fenced_write get_lock_port leader_election nightly_job order_pool move_to_postgresql
    schema_migration)
