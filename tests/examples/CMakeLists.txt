caslock_test(examples_test SOURCES examples_test.cpp LIBRARIES caslock
  DEPENDS nightly_job order_pool leader_election fenced_write schema_migration get_lock_port)
