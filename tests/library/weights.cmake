# Read by CTest. These cases mostly wait, so they start first and leave the processor to the builds
# among the tests.
set(waiting ${library_test_TESTS})
list(FILTER waiting INCLUDE REGEX
  "\\.(GivingUp|ManyLocks|Outage|PostgresqlAdvice|Queue|SlowLink)\\.")
if(waiting)
  set_tests_properties(${waiting} PROPERTIES COST 100)
endif()
