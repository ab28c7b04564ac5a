# Compiler settings and helpers shared by every target of the project.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  find_program(TILEC_CCACHE ccache)
  if(TILEC_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${TILEC_CCACHE})
  endif()
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
include(GNUInstallDirs)
file(RELATIVE_PATH from_bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(TILEC_ORIGIN $ORIGIN)
if(APPLE)
  set(TILEC_ORIGIN @loader_path)
endif()
set(CMAKE_INSTALL_RPATH ${TILEC_ORIGIN} ${TILEC_ORIGIN}/${from_bin_to_lib})

# What the project's own code is compiled with. Private headers are included by their path from the root.
add_library(tilec_internal INTERFACE)
target_include_directories(tilec_internal INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(tilec_internal INTERFACE fmt::fmt)
# The constant folder and the interpreter must round after every operation, so no contraction.
target_compile_options(tilec_internal INTERFACE -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                       $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition -Wno-restrict>)

# Adds the .cpp files of the calling folder, and of the subfolders named, to the library.
function(tilec_add_sources)
  list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp ${patterns})
  target_sources(tilec PRIVATE ${sources})
endfunction()

# Makes each named text of the calling folder, such as library/x.py, a string literal in "library/x.inc", for
# the source file `includer`.
function(tilec_embed_scripts includer)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  foreach(script IN LISTS ARGN)
    file(READ ${script} text)
    string(REGEX REPLACE "\\.[a-z]+$" ".inc" name ${script})
    file(CONFIGURE OUTPUT ${name} CONTENT "R\"script(@text@)script\"" @ONLY)
  endforeach()
  set_property(SOURCE ${includer} TARGET_DIRECTORY tilec APPEND PROPERTY INCLUDE_DIRECTORIES
               ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
