# Read by CTest. A case that starts a crowd of processes counts as several. It starts early, or it
# would find no room until the end.
set(crowds ${cli_test_TESTS})
list(FILTER crowds INCLUDE REGEX "\\.SharedRuns\\.")
if(crowds)
  set_tests_properties(${crowds} PROPERTIES PROCESSORS 3 COST 300)
endif()

# These leave no room for a case of the fault suite, whose leases of 1 s they would starve.
set(crowds ${cli_test_TESTS})
list(FILTER crowds INCLUDE REGEX "\\.WaitingRuns\\.")
if(crowds)
  set_tests_properties(${crowds} PROPERTIES PROCESSORS 8 TIMEOUT 400 COST 400)
endif()

# These mostly wait, so they start first and leave the processor to the builds among the tests.
set(waiting ${cli_test_TESTS})
list(FILTER waiting INCLUDE REGEX "\\.(FenceSql|Outage|RunInAnOutage)\\.")
if(waiting)
  set_tests_properties(${waiting} PROPERTIES COST 100)
endif()
