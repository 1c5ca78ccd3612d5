add_executable(cli_probe probe.cpp)

caslock_test(cli_test
  SOURCES alarms_test.cpp dist_test.cpp fixture.cpp loss_test.cpp operator_test.cpp
    process_test.cpp run_test.cpp terminal_test.cpp usage_test.cpp
  LIBRARIES caslock nlohmann_json::nlohmann_json
  DEPENDS caslock_cli cli_probe)
