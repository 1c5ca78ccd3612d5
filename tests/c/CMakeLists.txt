set(header "${PROJECT_SOURCE_DIR}/include/caslock/caslock.h")

add_executable(c99_caller c99_caller.c)
target_link_libraries(c99_caller PRIVATE caslock::c Threads::Threads)
# In place of the options of tests/, some of which are only for C++.
set_target_properties(c99_caller PROPERTIES LINKER_LANGUAGE CXX UNITY_BUILD OFF
  COMPILE_OPTIONS "-Wall;-Wextra;-Wconversion;-Wstrict-prototypes;-pedantic-errors")

caslock_test(c_test
  SOURCES acquire_test.cpp arguments_test.cpp client_test.cpp lead_test.cpp lock_test.cpp
    programs_test.cpp ../library/harness/user.cpp
  LIBRARIES caslock::c caslock DEPENDS c99_caller nightly_job_c)

add_test(NAME c.header_as_cxx11 COMMAND "${CMAKE_CXX_COMPILER}" -std=c++11 -pedantic-errors
  -Wall -Wextra -Wconversion -Werror -fsyntax-only -x c++ "${header}")

if(BUILD_SHARED_LIBS)
  set(abi "${CMAKE_CURRENT_SOURCE_DIR}/abi")
  add_test(NAME c.abi COMMAND "${abi}" check "${header}" "$<TARGET_FILE:caslock_c>")
  add_custom_target(record_c_abi
    COMMAND "${abi}" record "${header}" "$<TARGET_FILE:caslock_c>" VERBATIM)
  add_test(NAME c.planted_changes COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/planted-changes" "${header}")
  set_tests_properties(c.planted_changes PROPERTIES ENVIRONMENT "CC=${CMAKE_C_COMPILER}")
endif()
