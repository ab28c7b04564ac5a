tilec_add_sources(emit ops passes runtime variants)

# All that needs LLVM or OpenMP is a module, which the library opens when a kernel is first built.
find_package(LLVM 19.1 CONFIG QUIET)
find_package(OpenMP QUIET COMPONENTS CXX)
set_property(SOURCE runtime/toolchain.cpp TARGET_DIRECTORY tilec PROPERTY COMPILE_DEFINITIONS
             TILEC_LLVM_LIBRARY="${LLVM_LIBRARY_DIR}/libLLVM.so")
if(NOT LLVM_FOUND OR NOT OpenMP_CXX_FOUND)
  message(STATUS "LLVM 19 or OpenMP was not found: CPU kernels will run on the interpreter only")
  return()
endif()

add_library(tilec_llvm MODULE llvm/compiler.cpp llvm/loaded_object.cpp)
target_include_directories(tilec_llvm SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(tilec_llvm PRIVATE tilec tilec_internal LLVM OpenMP::OpenMP_CXX)
