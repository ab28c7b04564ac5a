# The installed package: Tilec::tilec is the library, and Tilec::tilec_command the command.

find_path(TILEC_DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(NOT TILEC_DLPACK_INCLUDE_DIR)
  set(Tilec_FOUND FALSE)
  set(Tilec_NOT_FOUND_MESSAGE "Tilec's headers need dlpack/dlpack.h (Debian: libdlpack-dev)")
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/TilecTargets.cmake)
set_property(TARGET Tilec::tilec APPEND PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${TILEC_DLPACK_INCLUDE_DIR})
