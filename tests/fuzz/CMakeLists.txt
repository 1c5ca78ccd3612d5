add_library(fuzz_parsers STATIC claims.cpp duration.cpp url.cpp)
target_link_libraries(fuzz_parsers PUBLIC caslock_objects)

caslock_test(fuzz_test SOURCES seeds_test.cpp LIBRARIES fuzz_parsers)

# A build for the fuzzers alone, with clang and -fsanitize=fuzzer-no-link: see tools/soak. It leaves
# out all of the library that could open a connection.
if(CASLOCK_FUZZ)
  get_target_property(sources caslock_objects SOURCES)
  list(FILTER sources INCLUDE REGEX "/((base|rules)/[^/]+|(url|url_line|table_name)\\.cpp)$")
  file(GLOB urls "${PROJECT_SOURCE_DIR}/src/store/backends/*/url*.cpp")
  set_target_properties(caslock_objects PROPERTIES SOURCES "${sources};${urls}" INTERFACE_SOURCES "")
  foreach(parser claims duration url)
    add_executable(fuzz_${parser} fuzzer.cpp)
    target_compile_definitions(fuzz_${parser} PRIVATE CASLOCK_FUZZ_PARSER=${parser})
    target_link_libraries(fuzz_${parser} PRIVATE fuzz_parsers -fsanitize=fuzzer)
  endforeach()
endif()
