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
# Only to include SOCI's headers.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libboost-dev)

# CPack could write this, but it warns of the SQLite extension, which has no SONAME.
if(BUILD_SHARED_LIBS)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${PROJECT_BINARY_DIR}/package/shlibs")
  file(WRITE "${CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA}"
    "libcaslock ${PROJECT_VERSION_MAJOR} caslock (>= ${PROJECT_VERSION})\n")
endif()

include(CPack)
