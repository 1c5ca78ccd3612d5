set(here "${CMAKE_CURRENT_SOURCE_DIR}")
set(headers "${PROJECT_SOURCE_DIR}/include")
set(library "$<TARGET_FILE:caslock>")

# compatibility_step(NAME [SETS_UP fixture] [NEEDS fixture] COMMAND script arg...)
function(compatibility_step name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SETS_UP;NEEDS" COMMAND)
  list(POP_FRONT arg_COMMAND script)
  add_test(NAME compatibility.${name} COMMAND "${here}/${script}" ${arg_COMMAND})
  set_tests_properties(compatibility.${name} PROPERTIES TIMEOUT 900
    FIXTURES_SETUP "${arg_SETS_UP}" FIXTURES_REQUIRED "${arg_NEEDS}"
    ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS}")
endfunction()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS releases)
file(STRINGS releases releases REGEX "^[0-9]")
foreach(release IN LISTS releases)
  separate_arguments(release)
  list(POP_FRONT release version commit)
  set(folder "${PROJECT_BINARY_DIR}/releases/${version}")

  # A fixture rather than a target, so that caslock itself builds without git history.
  compatibility_step(build.${version} SETS_UP releases COMMAND build-release ${commit} "${folder}")
  set_tests_properties(compatibility.build.${version} PROPERTIES COST 2000)

  if(BUILD_SHARED_LIBS)
    compatibility_step(examples.${version} SETS_UP rebuilt_examples NEEDS releases
      COMMAND build-examples "${folder}" "${headers}" "${library}"
        "$<TARGET_FILE:SOCI::soci_core>" -pthread)
    compatibility_step(old_binary.${version} NEEDS releases
      COMMAND old-binary "${folder}" "${library}" ${PROJECT_VERSION})
  endif()
endforeach()

set(cases crowd_test.cpp fleet_test.cpp functions_test.cpp jobs_test.cpp output_test.cpp
  table_test.cpp)
if(BUILD_SHARED_LIBS)
  list(APPEND cases examples_test.cpp)
endif()

caslock_test(compatibility_test SOURCES fixture.cpp ../library/harness/user.cpp ${cases}
  LIBRARIES caslock nlohmann_json::nlohmann_json DEPENDS caslock_cli caslock_sql
  FIXTURES releases rebuilt_examples)
