#pragma once

// Stands in for Clang's AMDGPU built-ins. The matrix instructions follow AMD's tables, and share nothing with the
// compiler's lowerings or the simulator's models.

#include "calls.h"

#define __global__
#define __device__
#define __shared__ static
#define __forceinline__ inline
#define amdgpu_flat_work_group_size(least, most) used

#define __builtin_amdgcn_workgroup_id_x() tl_machine->group[0]
#define __builtin_amdgcn_workgroup_id_y() tl_machine->group[1]
#define __builtin_amdgcn_workgroup_id_z() tl_machine->group[2]
#define __builtin_amdgcn_workitem_id_x() tl_machine->index
#define __builtin_amdgcn_s_barrier() tl_machine->barrier()
#define __builtin_amdgcn_wave_barrier() (void)tl_posted<int>(0)
#define __builtin_amdgcn_fence(...) (void)0

inline int __builtin_amdgcn_ds_bpermute(int address, int value) {
  return tl_posted<int>(value)[address / 4 % tl_machine->lanes];
}

struct tl_brain_float {
  unsigned short bits;
  operator float() const { return __builtin_bit_cast(float, unsigned{bits} << 16); }
};

template <class A, class B, int Count>
struct tl_operands {
  A a[Count];
  B b[Count];
};

template <class A, class B, int Count, class Registers>
tl_posted<tl_operands<A, B, Count>> tl_post(Registers a, Registers b) {
  tl_operands<A, B, Count> own;
  static_assert(sizeof own.a == sizeof a, "an operand has the wrong size");
  __builtin_memcpy(own.a, &a, sizeof a);
  __builtin_memcpy(own.b, &b, sizeof b);
  return tl_posted<tl_operands<A, B, Count>>(own);
}

/// Lane 16 g + r holds A[r][Count g + e], B[Count g + e][r] and D[4 g + e][r].
template <class Element, class Sum, int Count, class Registers, class Result>
Result tl_cdna_product(Registers a, Registers b, Result d, int, int, int) {
  static_assert(sizeof d == 16, "the result has the wrong size");
  const auto all = tl_post<Element, Element, Count>(a, b);
  for (int e = 0; e < 4; ++e) {
    for (int k = 0; k < 4 * Count; ++k) {
      const int group = k / Count * 16;
      d[e] += Sum(all[group + tl_lane() / 16 * 4 + e].a[k % Count]) * Sum(all[group + tl_lane() % 16].b[k % Count]);
    }
  }
  return d;
}

/// Lane 16 g + r holds A[r][e], B[e][r] and D[2 e + g][r]. Each half of the wave reads its own copy of the operands.
template <class A, class B, class Sum, class Registers, class Result>
Result tl_rdna_product(Registers a, Registers b, Result d) {
  static_assert(sizeof d == 32, "the result has the wrong size");
  const auto all = tl_post<A, B, 16>(a, b);
  const int g = tl_lane() / 16;
  for (int e = 0; e < 8; ++e) {
    for (int k = 0; k < 16; ++k) d[e] += Sum(all[16 * g + 2 * e + g].a[k]) * Sum(all[tl_lane()].b[k]);
  }
  return d;
}

template <bool IsSigned>
using tl_byte = decltype(__builtin_choose_expr(IsSigned, static_cast<signed char>(0), static_cast<unsigned char>(0)));

#define __builtin_amdgcn_mfma_f32_16x16x16f16 tl_cdna_product<_Float16, float, 4>
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k tl_cdna_product<tl_brain_float, float, 4>
#define __builtin_amdgcn_mfma_f32_16x16x4f32 tl_cdna_product<float, float, 1>
#define __builtin_amdgcn_mfma_i32_16x16x16i8 tl_cdna_product<signed char, int, 4>
#define __builtin_amdgcn_mfma_i32_16x16x32_i8 tl_cdna_product<signed char, int, 8>
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32 tl_rdna_product<_Float16, _Float16, float>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32 tl_rdna_product<tl_brain_float, tl_brain_float, float>
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(a_signed, a, b_signed, b, d, clamps) \
  tl_rdna_product<tl_byte<a_signed>, tl_byte<b_signed>, int>(a, b, d)
