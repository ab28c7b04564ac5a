# CUTLASS is compiled for the host, against the toolkit's headers. Without either, the tests that need it are skipped.
find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND AND EXISTS ${PROJECT_BINARY_DIR}/cutlass)
  add_library(tilec_cutlass_witness OBJECT backends/cuda/cutlass/witness.cc)
  target_include_directories(tilec_cutlass_witness SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/cutlass
                             ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_INCLUDE_DIRS}/cccl)
  target_link_libraries(tilec_cutlass_witness PRIVATE tilec_testing)
  target_link_libraries(backends_cuda_tests PRIVATE tilec_cutlass_witness)
  target_compile_definitions(backends_cuda_tests PRIVATE TILEC_HAS_CUTLASS)
endif()
