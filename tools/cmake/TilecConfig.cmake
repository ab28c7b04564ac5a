# The installed package: Tilec::tilec is the library, Tilec::tilec_command the command, and tilec_add_kernel
# compiles a kernel at build time.

find_path(TILEC_DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(NOT TILEC_DLPACK_INCLUDE_DIR)
  set(Tilec_FOUND FALSE)
  set(Tilec_NOT_FOUND_MESSAGE "Tilec's headers need dlpack/dlpack.h (Debian: libdlpack-dev)")
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/TilecTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TilecKernels.cmake)
set_property(TARGET Tilec::tilec APPEND PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${TILEC_DLPACK_INCLUDE_DIR})
