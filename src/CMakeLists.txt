# The objects are a target of their own so that tests can reach what the library hides.
file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
if(NOT sources)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  set(sources "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
endif()
add_library(caslock_objects OBJECT ${sources})
target_include_directories(caslock_objects PUBLIC
  "${PROJECT_SOURCE_DIR}/include" . "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_definitions(caslock_objects PRIVATE CASLOCK_VERSION="${PROJECT_VERSION}")
set_target_properties(caslock_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

find_package(SOCI REQUIRED COMPONENTS core)
set(dependencies SOCI::soci_core fmt::fmt PkgConfig::utf8proc Threads::Threads)

# Compiles in store/<folder>/ and schema/<folder>.sql if CASLOCK_<FOLDER> is on. The remaining
# arguments are pkg-config modules.
macro(caslock_backend folder soci_backend)
  string(TOUPPER "CASLOCK_${folder}" switch)
  set(ddl_file "${PROJECT_SOURCE_DIR}/schema/${folder}.sql")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${ddl_file}")
  file(READ "${ddl_file}" ddl)
  file(CONFIGURE OUTPUT "schema/${folder}.inc" CONTENT "R\"ddl(@ddl@)ddl\"\n" @ONLY)
  if(${switch})
    find_package(SOCI REQUIRED COMPONENTS ${soci_backend})
    pkg_check_modules(caslock_${folder} REQUIRED IMPORTED_TARGET ${ARGN})
    list(APPEND dependencies SOCI::soci_${soci_backend} PkgConfig::caslock_${folder})
    file(GLOB backend_sources CONFIGURE_DEPENDS store/${folder}/*.cpp)
    target_sources(caslock_objects PRIVATE ${backend_sources})
    target_compile_definitions(caslock_objects PUBLIC ${switch})
  endif()
endmacro()

caslock_backend(sqlite sqlite3 sqlite3)
caslock_backend(postgresql postgresql libpq)
caslock_backend(mysql mysql libmariadb liburiparser)

target_link_libraries(caslock_objects PUBLIC ${dependencies} nlohmann_json::nlohmann_json)

add_library(caslock $<TARGET_OBJECTS:caslock_objects>)
add_library(caslock::caslock ALIAS caslock)
target_include_directories(caslock PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_compile_features(caslock PUBLIC cxx_std_20)
target_link_libraries(caslock PRIVATE ${dependencies})
