if(CASLOCK_INSTALL)
  foreach(way installed deb fetched configured)
    add_test(NAME package.${way} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check" ${way}
      "${PROJECT_BINARY_DIR}" ${PROJECT_VERSION})
    set_tests_properties(package.${way} PROPERTIES TIMEOUT 900
      ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS}")
  endforeach()
  # Both write the systemd unit in the build folder.
  set_tests_properties(package.installed package.deb PROPERTIES RESOURCE_LOCK install)
  # It compiles the library again, so it starts first.
  set_tests_properties(package.fetched PROPERTIES COST 1000)
endif()
