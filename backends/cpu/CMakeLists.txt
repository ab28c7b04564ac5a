tilec_add_sources(emit ops passes runtime variants)

# All that needs LLVM is a module, which the library opens when a kernel is first built.
find_package(LLVM 19.1 CONFIG QUIET)
if(LLVM_FOUND)
  get_target_property(llvm_library LLVM LOCATION)
  file(REAL_PATH ${llvm_library} llvm_library)
endif()
set_property(SOURCE runtime/toolchain.cpp TARGET_DIRECTORY tilec PROPERTY COMPILE_DEFINITIONS
             TILEC_LLVM_LIBRARY="${llvm_library}")
if(NOT LLVM_FOUND)
  message(STATUS "LLVM 19 was not found: CPU kernels will run on the interpreter only")
  return()
endif()

add_library(tilec_llvm MODULE llvm/compiler.cpp llvm/linker.cpp)
target_include_directories(tilec_llvm SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(tilec_llvm PRIVATE tilec tilec_internal LLVM)
