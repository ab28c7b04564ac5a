// Runs the two kernels of kernels.py, and checks their result.
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "activate.h"
#include "linear.h"

#ifdef ON_GPU
#include <cuda.h>
#endif

namespace {

constexpr int kBatch = 100;
constexpr int kInputs = 192;
constexpr int kOutputs = 256;
constexpr float kSlope = 0.25F;

void require(bool holds, const char* failure) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", failure);
  std::exit(1);
}

#ifdef ON_GPU
/// Memory that both the host and the GPU can reach. It lasts as long as the program.
float* allocate(size_t count) {
  CUcontext context = nullptr;
  CUdeviceptr memory = 0;
  require(cuInit(0) == CUDA_SUCCESS && cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS &&
              cuCtxSetCurrent(context) == CUDA_SUCCESS &&
              cuMemAllocManaged(&memory, count * sizeof(float), CU_MEM_ATTACH_GLOBAL) == CUDA_SUCCESS,
          "cannot allocate memory on the GPU");
  return reinterpret_cast<float*>(memory);
}

void wait_for_kernels() { require(cuCtxSynchronize() == CUDA_SUCCESS, "a kernel failed"); }
#else
float* allocate(size_t count) {
  static std::vector<std::vector<float> > arrays;
  return arrays.emplace_back(count).data();
}

void wait_for_kernels() {}
#endif

/// Small integers, whose products and sums are exact on any unit.
void fill(float* values, int count) {
  for (int n = 0; n < count; ++n) values[n] = static_cast<float>(std::rand() % 9 - 4);
}

/// `offset` moves the batch off its alignment, which makes a GPU's kernel slower but no less right.
void run_layer(int offset) {
  float* x = allocate(kBatch * kInputs + offset) + offset;
  float* w = allocate(kOutputs * kInputs);
  float* y = allocate(kBatch * kOutputs);
  fill(x, kBatch * kInputs);
  fill(w, kOutputs * kInputs);

  require(linear(x, w, y, kBatch, nullptr) == 0, linear_error());
  require(activate(y, kSlope, kBatch * kOutputs, nullptr) == 0, activate_error());
  wait_for_kernels();

  for (int row = 0; row < kBatch; ++row) {
    for (int column = 0; column < kOutputs; ++column) {
      float sum = 0;
      for (int k = 0; k < kInputs; ++k) sum += x[row * kInputs + k] * w[column * kInputs + k];
      require(y[row * kOutputs + column] == (sum > 0 ? sum : sum * kSlope), "the result is wrong");
    }
  }
}

}  // namespace

int main() {
  run_layer(0);
  run_layer(1);
  std::puts("the layer is right");
}
