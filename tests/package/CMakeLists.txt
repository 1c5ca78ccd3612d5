# Never built. It tells the linter how the consumers compile.
add_library(consumers OBJECT EXCLUDE_FROM_ALL consumer/consumer.c consumer/consumer.cpp)
target_link_libraries(consumers PRIVATE caslock)

if(CASLOCK_INSTALL)
  set(arguments "${PROJECT_BINARY_DIR}" ${PROJECT_VERSION} ${caslock_soversion})
  foreach(way installed fetched configured)
    add_test(NAME package.${way} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check" ${way} ${arguments})
  endforeach()
  # It compiles the library again, so it starts first.
  set_tests_properties(package.fetched PROPERTIES COST 1000)

  if(BUILD_SHARED_LIBS)
    add_test(NAME package.deb COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check-debs" ${arguments})
    set_tests_properties(package.deb PROPERTIES FIXTURES_REQUIRED releases)
    # Both write the systemd unit in the build folder.
    set_tests_properties(package.installed package.deb PROPERTIES RESOURCE_LOCK install)
  endif()

  get_directory_property(tests TESTS)
  set_tests_properties(${tests} PROPERTIES TIMEOUT 900
    ENVIRONMENT "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS}")
endif()
