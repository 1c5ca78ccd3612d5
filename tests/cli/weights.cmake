# Read by CTest. A case that starts a crowd of processes counts as several.
set(crowds ${cli_test_TESTS})
list(FILTER crowds INCLUDE REGEX "\\.SharedRuns\\.")
if(crowds)
  set_tests_properties(${crowds} PROPERTIES PROCESSORS 3)
endif()

# This one is long as well, so it starts early.
set(crowds ${cli_test_TESTS})
list(FILTER crowds INCLUDE REGEX "\\.WaitingRuns\\.")
if(crowds)
  set_tests_properties(${crowds} PROPERTIES PROCESSORS 5 TIMEOUT 400 COST 400)
endif()
