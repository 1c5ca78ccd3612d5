# `cpack` in the build folder makes one .deb of all that is installed. It enables no timer.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The caslock authors")
set(CPACK_PACKAGE_DESCRIPTION "\
A C++20 library, a command like flock(1) for many hosts, and an SQLite extension.
The locks live in SQLite, PostgreSQL, MySQL or MariaDB.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Only to compile against the library.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libsoci-dev)

# CPack could write these, but it warns of the SQLite extension, which has no SONAME.
if(BUILD_SHARED_LIBS)
  set(control "${PROJECT_BINARY_DIR}/package")
  file(WRITE "${control}/shlibs"
    "libcaslock ${PROJECT_VERSION_MAJOR} caslock (>= ${PROJECT_VERSION})\n")
  file(WRITE "${control}/triggers" "activate-noawait ldconfig\n")
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${control}/shlibs" "${control}/triggers")
endif()

include(CPack)
