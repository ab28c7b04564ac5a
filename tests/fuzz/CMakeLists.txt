# With Clang and -DTILEC_FUZZ=ON these are libFuzzer programs; otherwise they are only compiled. See tools/sanitize.
option(TILEC_FUZZ "Link the fuzzers with libFuzzer" OFF)

if(TILEC_FUZZ)
  file(GLOB_RECURSE readers ${PROJECT_SOURCE_DIR}/src/script/*.cpp ${PROJECT_SOURCE_DIR}/src/ir/*.cpp
       ${PROJECT_SOURCE_DIR}/src/runtime/npy.cpp)
  set_property(SOURCE ${readers} TARGET_DIRECTORY tilec APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
endif()

foreach(reader script json npy)
  if(TILEC_FUZZ)
    add_executable(${reader}_fuzzer ${reader}_fuzzer.cpp)
    target_link_options(${reader}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${reader}_fuzzer OBJECT ${reader}_fuzzer.cpp)
  endif()
  target_link_libraries(${reader}_fuzzer PRIVATE tilec tilec_internal)
endforeach()
