add_executable(cli_probe probe.cpp)

caslock_test(cli_test
  SOURCES alarms_test.cpp crowd_test.cpp dist_test.cpp doctor_test.cpp fixture.cpp looking_test.cpp
    loss_test.cpp operator_test.cpp process_test.cpp run_test.cpp terminal_test.cpp usage_test.cpp
  LIBRARIES caslock nlohmann_json::nlohmann_json
  DEPENDS caslock_cli cli_probe)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES
  "${CMAKE_CURRENT_SOURCE_DIR}/weights.cmake")

set(cli "${PROJECT_SOURCE_DIR}/tools/caslock")
caslock_test(group_test
  SOURCES group_test.cpp "${cli}/output/console.cpp" "${cli}/supervisor/ancestors.cpp"
    "${cli}/supervisor/process_tree.cpp"
  LIBRARIES caslock)
target_include_directories(group_test PRIVATE "${cli}")
