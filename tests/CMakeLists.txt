find_package(GTest REQUIRED)
include(GoogleTest)

# Helpers in tests/common are linked into every test program.
add_library(tilec_testing INTERFACE)
target_link_libraries(tilec_testing INTERFACE tilec tilec_internal GTest::gtest GTest::gmock)

# A mock of a vendor's library declares its own handle types. Like the real one, it has no signatures for UBSan to compare.
set(mock_options $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)

target_compile_definitions(tilec_testing INTERFACE TILEC_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           TILEC_BINARY_DIR="${PROJECT_BINARY_DIR}")
target_compile_options(tilec_testing INTERFACE -O0)
file(GLOB helpers CONFIGURE_DEPENDS common/*.cpp)
add_library(tilec_test_helpers STATIC ${helpers})
target_link_libraries(tilec_test_helpers PUBLIC tilec_testing)

# No test touches the user's kernel cache: neither what ctest starts, nor a test program that is run by hand.
file(CONFIGURE OUTPUT cache_folder.cmake CONTENT [[set(ENV{TILEC_CACHE_DIR} "@PROJECT_BINARY_DIR@/kernel_cache")]] @ONLY)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/cache_folder.cmake)
target_link_options(tilec_test_helpers INTERFACE LINKER:--undefined=tilec_tests_own_cache)

# Every folder with *_test.cpp files becomes one program: tests/backends/cuda gives backends_cuda_tests.
file(GLOB_RECURSE test_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
list(TRANSFORM test_files REPLACE "/[^/]*$" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  string(REPLACE "/" "_" program "${folder}_tests")
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${program})
  tilec_add_by_folder(${program} ${sources})
  target_link_libraries(${program} PRIVATE tilec_test_helpers GTest::gtest_main)
  gtest_discover_tests(${program} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
  include(${CMAKE_CURRENT_SOURCE_DIR}/${folder}/extra.cmake OPTIONAL)
endforeach()

add_subdirectory(fuzz)
