option(CASLOCK_SOAK_SIMULATOR "Build the simulator from only the sources that it runs" OFF)
mark_as_advanced(CASLOCK_SOAK_SIMULATOR)

set(src "${PROJECT_SOURCE_DIR}/src")
file(GLOB parts CONFIGURE_DEPENDS *.cpp)
list(FILTER parts EXCLUDE REGEX "(/main|_test)\\.cpp$")
add_library(caslock_simulator STATIC ${parts})
target_include_directories(caslock_simulator PUBLIC .. "${src}" "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(caslock_simulator PUBLIC fmt::fmt)
set_target_properties(caslock_simulator PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
add_library(caslock_simulate_main OBJECT main.cpp)
target_link_libraries(caslock_simulate_main PUBLIC caslock_simulator)

set(product caslock_objects)
if(CASLOCK_SOAK_SIMULATOR)
  # The simulator runs none of the SQL store, which is slow to optimise.
  set(product caslock_simulated)
  file(GLOB simulated CONFIGURE_DEPENDS "${src}/base/*text.cpp" "${src}/engine/*.cpp"
    "${src}/rules/*.cpp" "${src}/store/backends/memory/*.cpp")
  add_library(caslock_simulated STATIC ${simulated}
    "${src}/runtime/execute.cpp" "${src}/store/backends/url.cpp" "${src}/store/backends/url_line.cpp"
    "${src}/store/backends/local_wake_ups.cpp" "${src}/store/lock_store.cpp"
    "${src}/store/table_name.cpp")
  target_include_directories(caslock_simulated PUBLIC "${src}" "${PROJECT_SOURCE_DIR}/include")
  target_compile_definitions(caslock_simulated PUBLIC CASLOCK_VERSION="${PROJECT_VERSION}")
  target_link_libraries(caslock_simulated PUBLIC fmt::fmt PkgConfig::utf8proc Threads::Threads)
  target_precompile_headers(caslock_simulated PRIVATE <fmt/format.h> <algorithm> <chrono>
    <condition_variable> <functional> <map> <memory> <random> <stop_token> <variant>)

  # planted-bugs writes an edited copy of one source to planted.cpp. That defines all the symbols
  # of the original, so the linker leaves the original in its archive.
  set(planted "${PROJECT_BINARY_DIR}/planted.cpp")
  file(TOUCH "${planted}")
  add_executable(caslock_simulate_planted "${planted}")
  target_link_libraries(caslock_simulate_planted PRIVATE
    caslock_simulate_main caslock_simulator caslock_simulated)
  target_precompile_headers(caslock_simulate_planted REUSE_FROM caslock_simulated)
  set_target_properties(caslock_simulated caslock_simulate_planted PROPERTIES UNITY_BUILD OFF)
endif()

add_executable(caslock_simulate)
target_link_libraries(caslock_simulate PRIVATE caslock_simulate_main caslock_simulator ${product})

caslock_test(simulation_test SOURCES parts_test.cpp scenarios_test.cpp scripted_test.cpp simulation_test.cpp
  LIBRARIES caslock_simulator ${product} DEPENDS caslock_simulate)

add_test(NAME simulation_test.planted_bugs_apply
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/planted-bugs" --check)
