# Debian's SOCI ships neither a CMake package nor a .pc file.
# Each component (core, sqlite3, postgresql, mysql) gives a target SOCI::soci_<component>.
include(FindPackageHandleStandardArgs)

find_path(SOCI_INCLUDE_DIR soci/soci.h)
foreach(component IN LISTS SOCI_FIND_COMPONENTS)
  find_library(SOCI_${component}_LIBRARY soci_${component})
  if(SOCI_INCLUDE_DIR AND SOCI_${component}_LIBRARY)
    set(SOCI_${component}_FOUND TRUE)
    if(NOT TARGET SOCI::soci_${component})
      add_library(SOCI::soci_${component} UNKNOWN IMPORTED)
      set_target_properties(SOCI::soci_${component} PROPERTIES
        IMPORTED_LOCATION "${SOCI_${component}_LIBRARY}"
        INTERFACE_INCLUDE_DIRECTORIES "${SOCI_INCLUDE_DIR}")
    endif()
  endif()
endforeach()

find_package_handle_standard_args(SOCI REQUIRED_VARS SOCI_INCLUDE_DIR HANDLE_COMPONENTS
  REASON_FAILURE_MESSAGE "On Debian, install libsoci-dev and libboost-dev.")
