find_package(rapidcheck REQUIRED)

caslock_test(rules_test
  SOURCES claims_codec_test.cpp deadlock_test.cpp edits_test.cpp grant_test.cpp liveness_test.cpp
    queue_test.cpp simulation_test.cpp text_test.cpp
  LIBRARIES caslock_objects rapidcheck)
