# One JVM for all, since starting it and loading the drivers is most of the cost.
add_test(NAME java COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run" "${PROJECT_BINARY_DIR}")
set_tests_properties(java PROPERTIES FIXTURES_REQUIRED "servers;clients_java" TIMEOUT 600)
