# Read by CTest. A case with a full crew and servers of its own counts as several.
list(FILTER faults_test_TESTS INCLUDE REGEX "\\.(Faults|SessionFaults|Failover)\\.")
if(faults_test_TESTS)
  set_tests_properties(${faults_test_TESTS} PROPERTIES PROCESSORS 3 COST 350)
endif()
