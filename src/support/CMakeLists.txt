tilec_add_sources()

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(tilec SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
