"""CUDA text and raw pointers. The interpreter cannot follow these, so most run only on a device."""

import numpy as np
import tilelang
import tilelang.language as T


SCALE = """
extern "C" __global__ void __launch_bounds__(64) scale(const half* in, float* out, float factor, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = __half2float(in[i]) * factor;
}
"""
HELPERS = """
template <class T> __device__ T larger(const T* pair) { return pair[0] > pair[1] ? pair[0] : pair[1]; }
__device__ void bump(float* place) { *place += 1; }
__device__ int64_t address_of(float* pointer) { return (int64_t)pointer; }
"""
n = T.dynamic("n")


@T.prim_func
def whole_kernel(A: T.Tensor((n,), T.float16), Out: T.Tensor((n,), T.float32), factor: T.float32):
    T.CUDASourceCodeKernel(T.ceildiv(n, 64), threads=64, source_code_or_path=SCALE, entry_name="scale")


@T.prim_func
def helpers(A: T.Tensor((64, 2), T.float16), Out: T.Tensor((2, 64), T.float32)):
    with T.Kernel(2, threads=64) as bx:
        T.import_source(HELPERS)
        tx = T.get_thread_binding()
        row = T.make_tensor(T.call_extern("int64", "address_of", T.address_of(Out[bx, 0])), (64,), T.float32)
        row[tx] = T.call_extern("float16", "larger", T.access_ptr(A[tx, 0], "r")) + bx - 1
        T.call_extern("bump", T.address_of(row[tx]), dtype="float16")


@T.prim_func
def pointer_parameters(A: T.ptr, Out: T.ptr):
    with T.Kernel(1, threads=64):
        T.copy(T.make_tensor(A, (64, 2), T.float16), T.make_tensor(Out, (64, 2), T.float32))


def cases(rng):
    on_device = {"targets": ["cuda"], "engines": ["native"]}
    a = rng.integers(-99, 99, 100).astype(np.float16)
    yield {"kernel": "whole_kernel", "inputs": {"A": a, "factor": 0.5}, "expect": {"Out": a.astype(np.float32) / 2}, **on_device}
    a = rng.integers(-99, 99, (64, 2)).astype(np.float16)
    yield {"kernel": "helpers", "inputs": {"A": a}, "expect": {"Out": (a.max(1) + np.arange(2)[:, None]).astype(np.float32)}, **on_device}
    yield {"kernel": "pointer_parameters", "inputs": {"A": a}, "expect": {"Out": a.astype(np.float32)}}
