tilec_add_sources(emit ops passes runtime variants)

# All that needs LLVM is a module, which the library opens when a kernel is first built.
option(TILEC_STATIC_LLVM "Link LLVM into the CPU's code generator, which then runs where there is none" OFF)
find_package(LLVM 19.1 CONFIG QUIET)
if(LLVM_FOUND AND NOT TILEC_STATIC_LLVM)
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
target_link_libraries(tilec_llvm PRIVATE tilec tilec_internal)
if(NOT TILEC_STATIC_LLVM)
  target_link_libraries(tilec_llvm PRIVATE LLVM)
  return()
endif()

# LLVM's symbols are hidden, so that they never meet those of another LLVM in the process. Nothing here uses its solver.
find_library(TILEC_ZSTD NAMES libzstd.so.1 REQUIRED)
set_property(TARGET LLVMSupport PROPERTY INTERFACE_LINK_LIBRARIES ${CMAKE_DL_LIBS} z ${TILEC_ZSTD} LLVMDemangle)
llvm_map_components_to_libnames(components irreader orcjit passes x86codegen aarch64codegen)
target_link_libraries(tilec_llvm PRIVATE ${components})
target_link_options(tilec_llvm PRIVATE LINKER:--gc-sections,--exclude-libs=ALL,--no-undefined)
