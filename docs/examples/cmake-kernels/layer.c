// Runs the two kernels of kernels.py, and checks their result.
#include <stdio.h>
#include <stdlib.h>

#include "activate.h"
#include "linear.h"

#ifdef ON_GPU
#include <cuda.h>
#endif

enum { BATCH = 100, INPUTS = 192, OUTPUTS = 256 };

static void require(bool holds, const char* failure) {
  if (holds) return;
  fprintf(stderr, "%s\n", failure);
  exit(1);
}

// Memory that both the host and the kernels can reach. It lasts as long as the program.
static float* allocate(size_t count) {
#ifdef ON_GPU
  CUcontext context = NULL;
  CUdeviceptr memory = 0;
  require(cuInit(0) == CUDA_SUCCESS && cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS &&
              cuCtxSetCurrent(context) == CUDA_SUCCESS &&
              cuMemAllocManaged(&memory, count * sizeof(float), CU_MEM_ATTACH_GLOBAL) == CUDA_SUCCESS,
          "cannot allocate memory on the GPU");
#else
  void* memory = malloc(count * sizeof(float));
  require(memory != NULL, "cannot allocate memory");
#endif
  return (float*)memory;
}

// Small integers, whose products and sums are exact on any unit.
static void fill(float* values, int count) {
  for (int n = 0; n < count; ++n) values[n] = (float)(rand() % 9 - 4);
}

// `offset` moves the batch off its alignment, which makes a GPU's kernel slower but no less right.
static void run_layer(int offset) {
  const float slope = 0.25F;
  float* x = allocate(BATCH * INPUTS + offset) + offset;
  float* w = allocate(OUTPUTS * INPUTS);
  float* y = allocate(BATCH * OUTPUTS);
  fill(x, BATCH * INPUTS);
  fill(w, OUTPUTS * INPUTS);

  if (linear(x, w, y, BATCH, NULL) != 0) require(false, linear_error());
  if (activate(y, slope, BATCH * OUTPUTS, NULL) != 0) require(false, activate_error());
#ifdef ON_GPU
  require(cuCtxSynchronize() == CUDA_SUCCESS, "a kernel failed");
#endif

  for (int row = 0; row < BATCH; ++row) {
    for (int column = 0; column < OUTPUTS; ++column) {
      float sum = 0;
      for (int k = 0; k < INPUTS; ++k) sum += x[row * INPUTS + k] * w[column * INPUTS + k];
      require(y[row * OUTPUTS + column] == (sum > 0 ? sum : sum * slope), "the result is wrong");
    }
  }
}

int main(void) {
  run_layer(0);
  run_layer(1);
  puts("the layer is right");
  return 0;
}
