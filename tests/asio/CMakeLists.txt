# Asio is slow to compile, so this is its only translation unit. It includes the manual's recipe.
set(manual "${PROJECT_SOURCE_DIR}/docs/library.md")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${manual}")
file(READ "${manual}" text)
string(REGEX MATCH "## Asio[^`]*```cpp\n([^`]*)```" found "${text}")
file(CONFIGURE OUTPUT recipe.inc CONTENT "@CMAKE_MATCH_1@" @ONLY)

caslock_test(asio_test SOURCES asio_test.cpp LIBRARIES caslock)
target_include_directories(asio_test SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
