pkg_check_modules(sqlite3 REQUIRED IMPORTED_TARGET sqlite3)

add_library(fault_history STATIC board.cpp checker.cpp)
target_link_libraries(fault_history PUBLIC caslock caslock_harness)

add_executable(fault_worker worker/actor.cpp worker/host.cpp worker/main.cpp worker/roles.cpp
  worker/sql_session.cpp)
target_link_libraries(fault_worker PRIVATE fault_history PkgConfig::sqlite3 ${CMAKE_DL_LIBS})
# Its clock functions must take the place of the C library's in every shared library.
set_target_properties(fault_worker PROPERTIES ENABLE_EXPORTS ON)

caslock_test(faults_test
  SOURCES checker_test.cpp crew.cpp descendants_test.cpp failover_test.cpp mixed_test.cpp
    nemesis.cpp pause_test.cpp site.cpp
  LIBRARIES fault_history DEPENDS caslock_cli fault_worker TIMEOUT 400)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES
  "${CMAKE_CURRENT_SOURCE_DIR}/weights.cmake")
