cmake_minimum_required(VERSION 3.25)
project(Tilec VERSION 0.1.0 DESCRIPTION "A C++ compiler library for TileLang kernels" LANGUAGES C CXX)

option(TILEC_BUILD_TESTS "Build the test suite" ${PROJECT_IS_TOP_LEVEL})

include(tools/cmake/BuildSettings.cmake)

find_package(fmt 9 REQUIRED)
find_package(Threads REQUIRED)

# One shared library, so that plug-ins and the program that loads them see the same registries.
add_library(tilec SHARED)
add_library(Tilec::tilec ALIAS tilec)
target_compile_features(tilec PUBLIC cxx_std_20)
target_include_directories(tilec PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tilec PRIVATE tilec_internal Threads::Threads ${CMAKE_DL_LIBS})

# Each folder adds its own sources and dependencies to the library.
file(GLOB parts CONFIGURE_DEPENDS src/*/CMakeLists.txt passes/CMakeLists.txt backends/*/CMakeLists.txt
     tools/*/CMakeLists.txt)
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

include(tools/cmake/Packaging.cmake)

if(TILEC_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
