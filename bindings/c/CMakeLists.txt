# A library of its own, on the public C++ API, so that its SONAME stays when that one's rises.
add_library(caslock_c acquire.cpp boundary.cpp client.cpp lock.cpp options.cpp status.cpp)
add_library(caslock::c ALIAS caslock_c)
target_include_directories(caslock_c PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_link_libraries(caslock_c PRIVATE caslock::caslock)
if(NOT BUILD_SHARED_LIBS)
  # A project that knows only C links with the C compiler.
  target_link_libraries(caslock_c INTERFACE ${caslock_cxx_runtime})
endif()

set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
# The threads of the C++ library may still run its code after a dlclose.
target_link_options(caslock_c PRIVATE "LINKER:--version-script=${exports}" LINKER:-z,nodelete
  LINKER:--as-needed)
set_target_properties(caslock_c PROPERTIES OUTPUT_NAME caslock-c EXPORT_NAME c
  POSITION_INDEPENDENT_CODE ON LINK_DEPENDS "${exports}"
  SOVERSION ${caslock_c_soversion} VERSION ${caslock_c_soversion}.${PROJECT_VERSION})

# Inside another project, it is built only if something there links it.
if(NOT (PROJECT_IS_TOP_LEVEL OR CASLOCK_INSTALL))
  set_target_properties(caslock_c PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
