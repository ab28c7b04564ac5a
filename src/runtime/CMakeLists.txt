tilec_add_sources()

find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
target_include_directories(tilec SYSTEM PUBLIC $<BUILD_INTERFACE:${DLPACK_INCLUDE_DIR}>)
