# One process runs all cases, since a cluster takes long to start.
add_executable(cluster_test cluster_test.cpp ../library/harness/expect_error.cpp
  ../library/harness/pending.cpp)
target_link_libraries(cluster_test PRIVATE caslock caslock_test_support GTest::gtest_main)
target_precompile_headers(cluster_test REUSE_FROM caslock_test_support)
add_test(NAME cluster_test COMMAND cluster_test)
set_tests_properties(cluster_test PROPERTIES
  TIMEOUT 1200 COST 900 PROCESSORS 2 FIXTURES_REQUIRED releases)
