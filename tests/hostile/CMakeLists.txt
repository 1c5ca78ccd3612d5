foreach(server postgresql mariadb)
  add_test(NAME hostile.${server} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check" ${server}
    "${PROJECT_BINARY_DIR}")
  # It is long, so it starts first.
  set_tests_properties(hostile.${server} PROPERTIES TIMEOUT 900 COST 900)
endforeach()
