tilec_add_sources()

# The loops over lanes and over gemm rows have run-time trip counts, which -O2 does not vectorise.
set_source_files_properties(lane_ops.cpp tile_ops.cpp TARGET_DIRECTORY tilec PROPERTIES COMPILE_OPTIONS -O3)
