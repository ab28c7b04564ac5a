tilec_add_sources(ops passes runtime variants)

# NVRTC and the driver are opened at run time. A toolkit found now is only one more place to look.
find_package(CUDAToolkit QUIET)
set_property(SOURCE runtime/nvrtc.cpp TARGET_DIRECTORY tilec PROPERTY COMPILE_DEFINITIONS
             TILEC_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
