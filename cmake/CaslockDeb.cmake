# `cpack` in the build folder makes a .deb of each component. A library's bears the number of its
# SONAME, so that two of them install side by side. None enables a timer.
set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_PACKAGE_CONTACT "The caslock authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")

# caslock_deb(COMPONENT NAME SECTION DESCRIPTION)
macro(caslock_deb component name section description)
  string(TOUPPER "CPACK_DEBIAN_${component}" deb)
  list(APPEND CPACK_COMPONENTS_ALL ${component})
  set(${deb}_PACKAGE_NAME ${name})
  set(${deb}_PACKAGE_SECTION ${section})
  set(${deb}_DESCRIPTION "${description}\nThe locks live in SQLite, PostgreSQL, MySQL or MariaDB.")
  install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/${name}" RENAME copyright
    COMPONENT ${component} EXCLUDE_FROM_ALL)
endmacro()

# Release 1.0.0 was one package, with the files of caslock-bin and libcaslock-dev in it.
set(unsplit "caslock (<< 1.1.0)")

# It depends on every driver, so no upgrade of it takes a database away.
caslock_deb(caslock_manual caslock database
  "The command and the SQLite extension with every driver, and the manual.")
set(CPACK_DEBIAN_CASLOCK_MANUAL_PACKAGE_DEPENDS "caslock-bin (= ${PROJECT_VERSION})")
# So that an upgrade from 1.0.0 keeps the headers.
set(CPACK_DEBIAN_CASLOCK_MANUAL_PACKAGE_RECOMMENDS libcaslock-dev)

caslock_deb(caslock_tools caslock-bin database
  "A command like flock(1) for many hosts, and an SQLite extension.")
# Only `metrics --listen` loads it, so dpkg cannot tell.
set(CPACK_DEBIAN_CASLOCK_TOOLS_PACKAGE_DEPENDS libmicrohttpd12)
set(CPACK_DEBIAN_CASLOCK_TOOLS_PACKAGE_BREAKS "${unsplit}")
set(CPACK_DEBIAN_CASLOCK_TOOLS_PACKAGE_REPLACES "${unsplit}")

caslock_deb(caslock_development libcaslock-dev libdevel
  "The headers of the C++20 and C libraries, and their files for CMake and pkg-config.")
set(CPACK_DEBIAN_CASLOCK_DEVELOPMENT_PACKAGE_DEPENDS libsoci-dev)
# Only to include SOCI's headers.
set(CPACK_DEBIAN_CASLOCK_DEVELOPMENT_PACKAGE_SUGGESTS libboost-dev)
set(CPACK_DEBIAN_CASLOCK_DEVELOPMENT_PACKAGE_BREAKS "${unsplit}")
set(CPACK_DEBIAN_CASLOCK_DEVELOPMENT_PACKAGE_REPLACES "${unsplit}")

if(BUILD_SHARED_LIBS)
  set(library libcaslock${caslock_soversion})
  set(c_library libcaslock-c${caslock_c_soversion})
  caslock_deb(caslock_library ${library} libs "The shared C++20 library.")
  caslock_deb(caslock_c_library ${c_library} libs "The shared C library.")
  set(CPACK_DEBIAN_CASLOCK_C_LIBRARY_PACKAGE_DEPENDS "${library} (>= ${PROJECT_VERSION})")
  string(APPEND CPACK_DEBIAN_CASLOCK_DEVELOPMENT_PACKAGE_DEPENDS
    ", ${library} (= ${PROJECT_VERSION}), ${c_library} (= ${PROJECT_VERSION})")

  foreach(driver IN LISTS caslock_drivers)
    caslock_deb(caslock_${driver} ${library}-${driver} libs "The library's ${driver} driver.")
    string(TOUPPER "CPACK_DEBIAN_caslock_${driver}_PACKAGE_DEPENDS" depends)
    set(${depends} "${library} (= ${PROJECT_VERSION})")
  endforeach()
  list(TRANSFORM caslock_drivers PREPEND ${library}- OUTPUT_VARIABLE driver_packages)
  list(JOIN driver_packages ", " every_driver)
  list(JOIN driver_packages " | " any_driver)
  set(CPACK_DEBIAN_CASLOCK_LIBRARY_PACKAGE_RECOMMENDS "${every_driver}")
  string(APPEND CPACK_DEBIAN_CASLOCK_TOOLS_PACKAGE_DEPENDS
    ", ${library} (>= ${PROJECT_VERSION}), ${any_driver}")
  foreach(package IN LISTS driver_packages)
    string(APPEND CPACK_DEBIAN_CASLOCK_MANUAL_PACKAGE_DEPENDS ", ${package} (= ${PROJECT_VERSION})")
  endforeach()

  # CPack could write shlibs, but it warns of the SQLite extension, which has no SONAME.
  set(CPACK_DEBIAN_CASLOCK_LIBRARY_PACKAGE_CONTROL_EXTRA "${PROJECT_BINARY_DIR}/package/shlibs")
  file(WRITE "${CPACK_DEBIAN_CASLOCK_LIBRARY_PACKAGE_CONTROL_EXTRA}"
    "libcaslock ${caslock_soversion} ${library} (>= ${PROJECT_VERSION})\n")
  set(CPACK_DEBIAN_CASLOCK_C_LIBRARY_PACKAGE_CONTROL_EXTRA "${PROJECT_BINARY_DIR}/package/c/shlibs")
  file(WRITE "${CPACK_DEBIAN_CASLOCK_C_LIBRARY_PACKAGE_CONTROL_EXTRA}"
    "libcaslock-c ${caslock_c_soversion} ${c_library} (>= ${PROJECT_VERSION})\n")
endif()

include(CPack)
