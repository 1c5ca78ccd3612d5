# The objects are a target of their own so that tests can reach what the library hides.
file(GLOB sources CONFIGURE_DEPENDS */*.cpp store/*/*.cpp store/backends/memory/*.cpp)
add_library(caslock_objects OBJECT ${sources})
target_include_directories(caslock_objects PUBLIC
  "${PROJECT_SOURCE_DIR}/include" . "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_definitions(caslock_objects PRIVATE CASLOCK_VERSION="${PROJECT_VERSION}")
set_target_properties(caslock_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

set(soci_components core)
set(pkg_modules libutf8proc)

# Makes schema/<name>.inc, a string literal of the given files of schema/.
function(caslock_embed name)
  set(parts "")
  foreach(file IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
      "${PROJECT_SOURCE_DIR}/schema/${file}.sql")
    file(READ "${PROJECT_SOURCE_DIR}/schema/${file}.sql" part)
    string(APPEND parts "\n${part}")
  endforeach()
  string(SUBSTRING "${parts}" 1 -1 ddl)
  file(CONFIGURE OUTPUT "schema/${name}.inc" CONTENT "R\"ddl(@ddl@)ddl\"\n" @ONLY)
endfunction()

caslock_embed(functions/frame functions/frame)
caslock_embed(functions/remove functions/remove)
caslock_embed(functions/install functions/prepare functions/names functions/sessions
  functions/table functions/wait functions/family)

# Compiles in store/backends/<folder>/ and schema/<folder>.sql if CASLOCK_<FOLDER> is on. The
# remaining arguments are pkg-config modules.
macro(caslock_backend folder soci_backend)
  string(TOUPPER "CASLOCK_${folder}" switch)
  caslock_embed(${folder} ${folder})
  if(${switch})
    list(APPEND soci_components ${soci_backend})
    list(APPEND pkg_modules ${ARGN})
    file(GLOB backend_sources CONFIGURE_DEPENDS store/backends/${folder}/*.cpp)
    target_sources(caslock_objects PRIVATE ${backend_sources})
    target_compile_definitions(caslock_objects PUBLIC ${switch})
  endif()
endmacro()

caslock_backend(sqlite sqlite3 sqlite3)
caslock_backend(postgresql postgresql libpq libcrypto)
caslock_backend(mysql mysql libmariadb libcrypto liburiparser)

find_package(SOCI REQUIRED COMPONENTS ${soci_components})
list(TRANSFORM soci_components PREPEND SOCI::soci_ OUTPUT_VARIABLE soci)
list(REMOVE_DUPLICATES pkg_modules)
pkg_check_modules(caslock_dependencies REQUIRED IMPORTED_TARGET ${pkg_modules})
# It has no package file, so it goes by its name, which also holds where caslock is installed.
find_library(CASLOCK_CCTZ cctz REQUIRED)
set(dependencies fmt::fmt PkgConfig::caslock_dependencies cctz)
target_link_libraries(caslock_objects PUBLIC
  ${soci} ${dependencies} nlohmann_json::nlohmann_json Threads::Threads)

add_library(caslock $<TARGET_OBJECTS:caslock_objects>)
add_library(caslock::caslock ALIAS caslock)
target_include_directories(caslock PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_compile_features(caslock PUBLIC cxx_std_20)
# SOCI is public because fence() takes the caller's own session.
target_link_libraries(caslock PUBLIC ${soci} Threads::Threads PRIVATE ${dependencies})

set(exports "${PROJECT_SOURCE_DIR}/cmake/exports.map")
# Its threads, and its hook at a thread's exit, may still run after a dlclose.
target_link_options(caslock PRIVATE "LINKER:--version-script=${exports}" LINKER:-z,nodelete)
# The file's name begins with the SONAME, so that two SONAMEs never share a file.
set_target_properties(caslock PROPERTIES LINK_DEPENDS "${exports}"
  SOVERSION ${caslock_soversion} VERSION ${caslock_soversion}.${PROJECT_VERSION})

# The installed package names them again.
set(caslock_soci_components ${soci_components} PARENT_SCOPE)
set(caslock_pkg_modules ${pkg_modules} PARENT_SCOPE)
