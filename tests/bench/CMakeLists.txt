caslock_test(bench_test SOURCES bench_test.cpp LIBRARIES caslock_bench_report DEPENDS caslock_bench
  FIXTURES python)
