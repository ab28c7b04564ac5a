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
                       $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition -Wno-restrict -Wno-subobject-linkage>)
# For the time that a build takes: an inlined function needs no copy for export, and GCC collects its garbage late.
target_compile_options(tilec_internal INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-fvisibility-inlines-hidden>
                       $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=1048576>)

# Headers take most of a file's time, so the sources of a folder are compiled as one, but for those with settings of their own.
option(TILEC_UNITY_BUILD "Compile each folder as one file, which makes a full build quicker and a small change slower" ON)
function(tilec_add_by_folder target)
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TILEC_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(REPLACE "/" "_" group ${folder})
    set_property(SOURCE ${source} TARGET_DIRECTORY ${target} PROPERTY UNITY_GROUP ${group})
  endforeach()
endfunction()

# Adds the .cpp files of the calling folder, and of the subfolders named, to the library.
function(tilec_add_sources)
  list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp ${patterns})
  tilec_add_by_folder(tilec ${sources})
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
