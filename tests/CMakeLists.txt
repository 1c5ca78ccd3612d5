# CTest starts the servers before the first test that needs them, and removes them after the last.
set(servers_link "${PROJECT_BINARY_DIR}/servers")
add_test(NAME servers.start COMMAND "${PROJECT_SOURCE_DIR}/tools/servers" set-up "${servers_link}")
add_test(NAME servers.stop COMMAND "${PROJECT_SOURCE_DIR}/tools/servers" tear-down "${servers_link}")
set_tests_properties(servers.start PROPERTIES FIXTURES_SETUP servers)
set_tests_properties(servers.stop PROPERTIES FIXTURES_CLEANUP servers)

caslock_add_folders(support *)
