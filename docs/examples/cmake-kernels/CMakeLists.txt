# A program with two kernels that are compiled at build time. It links neither Tilec nor LLVM nor NVRTC.
#
#   cmake -B build -DCMAKE_PREFIX_PATH=<where Tilec is installed> [-DKERNEL_TARGET=cuda:sm_90a]
#   cmake --build build && build/layer
cmake_minimum_required(VERSION 3.25)
project(Layer LANGUAGES C)

set(KERNEL_TARGET cpu CACHE STRING "What the kernels are compiled for")
find_package(Tilec REQUIRED)

add_executable(layer layer.c)
tilec_add_kernel(layer FILE kernels.py KERNEL linear DEFINES inputs=192 outputs=256 TARGETS ${KERNEL_TARGET})
tilec_add_kernel(layer FILE kernels.py KERNEL activate TARGETS ${KERNEL_TARGET})

# The kernels open the driver themselves. The program links it to allocate memory.
if(KERNEL_TARGET MATCHES "^cuda")
  find_package(CUDAToolkit REQUIRED)
  target_link_libraries(layer PRIVATE CUDA::cuda_driver)
  target_compile_definitions(layer PRIVATE ON_GPU)
endif()
