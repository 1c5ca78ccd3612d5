add_library(fuzz_parsers STATIC claims.cpp duration.cpp url.cpp)
target_link_libraries(fuzz_parsers PUBLIC caslock_objects PRIVATE caslock_harness)

caslock_test(fuzz_test SOURCES seeds_test.cpp LIBRARIES fuzz_parsers)

# Needs clang, with -fsanitize=fuzzer-no-link among the flags: see tools/soak.
if(CASLOCK_FUZZ)
  foreach(parser claims duration url)
    add_executable(fuzz_${parser} fuzzer.cpp)
    target_compile_definitions(fuzz_${parser} PRIVATE CASLOCK_FUZZ_PARSER=${parser})
    target_link_libraries(fuzz_${parser} PRIVATE fuzz_parsers -fsanitize=fuzzer)
  endforeach()
endif()
