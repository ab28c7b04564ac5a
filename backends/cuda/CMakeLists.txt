tilec_add_sources(ops passes runtime variants)
tilec_embed_scripts(dialect.cpp library/blackwell.py library/clusters.py library/common.py library/copies.py
                    library/emitters.py library/launches.py library/matrix.py library/random.py)

# NVRTC and the driver are opened at run time. A toolkit found now is only one more place to look.
find_package(CUDAToolkit QUIET)
set_property(SOURCE runtime/nvrtc.cpp TARGET_DIRECTORY tilec PROPERTY COMPILE_DEFINITIONS
             TILEC_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
