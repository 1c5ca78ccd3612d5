# Read by CTest. A case that starts a crowd of processes counts as several. It starts early, or it
# would find no room until the end.
set(crowds ${cli_test_TESTS})
list(FILTER crowds INCLUDE REGEX "\\.SharedRuns\\.")
if(crowds)
  set_tests_properties(${crowds} PROPERTIES PROCESSORS 3 COST 300)
endif()

set(crowds ${cli_test_TESTS})
list(FILTER crowds INCLUDE REGEX "\\.WaitingRuns\\.")
if(crowds)
  set_tests_properties(${crowds} PROPERTIES PROCESSORS 5 TIMEOUT 400 COST 400)
endif()
