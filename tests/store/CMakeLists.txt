find_package(rapidcheck REQUIRED)

file(GLOB cases CONFIGURE_DEPENDS *_test.cpp)
caslock_test(store_test SOURCES ${cases} sql_layout.cpp LIBRARIES caslock_objects rapidcheck
  DEPENDS caslock_cli)
