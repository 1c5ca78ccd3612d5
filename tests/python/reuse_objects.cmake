# Part of pip's build in the tests. The static library is made of the objects that the tests' own
# build has compiled, since compiling them again is slow and package.fetched does that already.
if(caslock_reused_objects)
  cmake_language(DEFER CALL set_property TARGET caslock PROPERTY SOURCES ${caslock_reused_objects})
  cmake_language(DEFER CALL set_property TARGET caslock PROPERTY LINKER_LANGUAGE CXX)
endif()
