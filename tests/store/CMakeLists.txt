find_package(rapidcheck REQUIRED)

caslock_test(store_test SOURCES batcher_test.cpp fast_path_test.cpp line_test.cpp
  url_test.cpp LIBRARIES caslock_objects rapidcheck)
