#pragma once

// Stands in for Clang's AMDGPU built-ins. The matrix instructions follow AMD's tables, and share nothing with the
// compiler's lowerings or the simulator's models.

#include "calls.h"

#define __bf16 short
#define __global__
#define __device__
#define __shared__ static
#define __forceinline__ inline
#define amdgpu_waves_per_eu(least) used
#define amdgpu_flat_work_group_size(least, most) used

#define __builtin_amdgcn_workgroup_id_x() tl_machine->group[0]
#define __builtin_amdgcn_workgroup_id_y() tl_machine->group[1]
#define __builtin_amdgcn_workgroup_id_z() tl_machine->group[2]
#define __builtin_amdgcn_workitem_id_x() tl_machine->index
#define __builtin_amdgcn_s_barrier() tl_machine->barrier()
#define __builtin_amdgcn_wave_barrier() (void)tl_posted<int>(0)
#define __builtin_amdgcn_s_sleep(time) tl_machine->sleep()
#define __builtin_amdgcn_fence(...) (void)0

inline int __builtin_amdgcn_ds_bpermute(int address, int value) {
  return tl_posted<int>(value)[address / 4 % tl_machine->lanes];
}

inline int __builtin_amdgcn_readfirstlane(int value) { return tl_posted<int>(value)[0]; }

inline unsigned long long tl_ballot(bool predicate) {
  const tl_posted<bool> all(predicate);
  unsigned long long votes = 0;
  for (unsigned lane = 0; lane < tl_machine->lanes; ++lane) votes |= static_cast<unsigned long long>(all[lane]) << lane;
  return votes;
}
#define __builtin_amdgcn_ballot_w32 tl_ballot
#define __builtin_amdgcn_ballot_w64 tl_ballot

#define __asm(...) (void)0
// The only assembly that does something is the load to shared memory, which writes 16 bytes for each lane from the
// address in m0 on.
#define __asm__(...) __builtin_memcpy((char*)dst + (first - (int)(unsigned long)dst) + tl_lane() * 16, src, 16)
#define __builtin_amdgcn_s_waitcnt(counts) (void)0

struct tl_brain_float {
  unsigned short bits;
  operator float() const { return __builtin_bit_cast(float, unsigned{bits} << 16); }
};

/// A finite float of 8 or 4 bits.
inline float tl_decode(int bits, int width, int mantissa_bits, int bias) {
  const int exponent = (bits & ((1 << (width - 1)) - 1)) >> mantissa_bits;
  const int mantissa = (bits & ((1 << mantissa_bits) - 1)) + (exponent > 0 ? 1 << mantissa_bits : 0);
  const float size = __builtin_ldexpf(mantissa, (exponent > 0 ? exponent : 1) - bias - mantissa_bits);
  return (bits >> (width - 1) & 1) != 0 ? -size : size;
}

/// The bias of gfx942's encodings is one more than that of the later chips'.
template <int MantissaBits>
struct tl_float8 {
  unsigned char bits;
  operator float() const { return tl_decode(bits, 8, MantissaBits, (1 << (6 - MantissaBits)) - 1 + TL_IS_GFX942); }
};
using tl_fp8 = tl_float8<3>;
using tl_bf8 = tl_float8<2>;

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

/// With g = lane / Size and r = lane % Size, a lane holds D[4 g + e][r], and for 32 x 32 the same every 8 rows.
template <int Size>
int tl_cdna_row(int e) {
  return e / 4 * 8 + tl_lane() / Size * 4 + e % 4;
}

/// It holds A[r][Count g + e] and B[Count g + e][r].
template <int Size, int Count, class A, class B = A, class Registers, class Result>
Result tl_cdna_product(Registers a, Registers b, Result d, int, int, int) {
  static_assert(sizeof d == Size * Size / 16, "the result has the wrong size");
  using Sum = decltype(+d[0]);
  const auto all = tl_post<A, B, Count>(a, b);
  for (int e = 0; e < Size * Size / 64; ++e) {
    for (int k = 0; k < 64 / Size * Count; ++k) {
      const int group = k / Count * Size;
      d[e] += Sum(all[group + tl_cdna_row<Size>(e)].a[k % Count]) * Sum(all[group + tl_lane() % Size].b[k % Count]);
    }
  }
  return d;
}

/// A lane holds 32 neighbours of float4, or of float8 16 in each half of the depth. Group g has the scales of the 32
/// elements from 32 g on. Two scales of 0 stand for none.
template <int Size, class Registers, class Result>
Result tl_scaled_product(Registers a, Registers b, Result d, int a_format, int b_format, int, int a_scale, int,
                         int b_scale) {
  struct Side {
    unsigned char bytes[32];
    int scale;
  };
  struct Sides {
    Side of[2];
  } own;
  const bool is_scaled = a_scale != 0 || b_scale != 0;
  __builtin_memcpy(own.of[0].bytes, &a, sizeof a);
  __builtin_memcpy(own.of[1].bytes, &b, sizeof b);
  own.of[0].scale = is_scaled ? (a_scale & 255) - 127 : 0;
  own.of[1].scale = is_scaled ? (b_scale & 255) - 127 : 0;
  const tl_posted<Sides> all(own);
  constexpr int kHalf = 1024 / Size;
  const auto element = [&](int side, int format, int line, int k) {
    const Side& block = all[k / 32 * Size + line].of[side];
    const int byte = all[k % kHalf / 16 * Size + line].of[side].bytes[k / kHalf * 16 + k % 16];
    const float value = format == 4   ? tl_decode(block.bytes[k % 32 / 2] >> (k % 2 * 4) & 15, 4, 1, 1)
                        : format == 0 ? tl_decode(byte, 8, 3, 7)
                                      : tl_decode(byte, 8, 2, 15);
    return __builtin_ldexpf(value, block.scale);
  };
  for (int e = 0; e < Size * Size / 64; ++e) {
    for (int k = 0; k < 2 * kHalf; ++k)
      d[e] += element(0, a_format, tl_cdna_row<Size>(e), k) * element(1, b_format, tl_lane() % Size, k);
  }
  return d;
}

/// Lane 16 g + r holds A[r][e], B[e][r] and D[2 e + g][r]. Each half of the wave reads its own copy of the operands.
template <class A, class B = A, class Registers, class Result>
Result tl_rdna3_product(Registers a, Registers b, Result d) {
  static_assert(sizeof d == 32, "the result has the wrong size");
  using Sum = decltype(+d[0]);
  const auto all = tl_post<A, B, 16>(a, b);
  const int g = tl_lane() / 16;
  for (int e = 0; e < 8; ++e) {
    for (int k = 0; k < 16; ++k) d[e] += Sum(all[16 * g + 2 * e + g].a[k]) * Sum(all[tl_lane()].b[k]);
  }
  return d;
}

/// Lane 16 g + r holds half of row r of A, the same half of column r of B, and D[8 g + e][r].
template <class A, class B = A, class Registers, class Result>
Result tl_rdna4_product(Registers a, Registers b, Result d) {
  static_assert(sizeof d == 32, "the result has the wrong size");
  using Sum = decltype(+d[0]);
  const auto all = tl_post<A, B, 8>(a, b);
  for (int e = 0; e < 8; ++e) {
    for (int k = 0; k < 16; ++k)
      d[e] += Sum(all[k / 8 * 16 + tl_lane() / 16 * 8 + e].a[k % 8]) * Sum(all[k / 8 * 16 + tl_lane() % 16].b[k % 8]);
  }
  return d;
}

template <bool IsSigned>
using tl_byte = decltype(__builtin_choose_expr(IsSigned, static_cast<signed char>(0), static_cast<unsigned char>(0)));

#define __builtin_amdgcn_mfma_f32_16x16x16f16 tl_cdna_product<16, 4, _Float16>
#define __builtin_amdgcn_mfma_f32_32x32x8f16 tl_cdna_product<32, 4, _Float16>
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k tl_cdna_product<16, 4, tl_brain_float>
#define __builtin_amdgcn_mfma_f32_32x32x8bf16_1k tl_cdna_product<32, 4, tl_brain_float>
#define __builtin_amdgcn_mfma_f32_16x16x4f32 tl_cdna_product<16, 1, float>
#define __builtin_amdgcn_mfma_f32_32x32x2f32 tl_cdna_product<32, 1, float>
#define __builtin_amdgcn_mfma_i32_16x16x16i8 tl_cdna_product<16, 4, signed char>
#define __builtin_amdgcn_mfma_i32_32x32x8i8 tl_cdna_product<32, 4, signed char>
#define __builtin_amdgcn_mfma_i32_16x16x32_i8 tl_cdna_product<16, 8, signed char>
#define __builtin_amdgcn_mfma_i32_32x32x16_i8 tl_cdna_product<32, 8, signed char>
#define __builtin_amdgcn_mfma_f32_16x16x32_f16 tl_cdna_product<16, 8, _Float16>
#define __builtin_amdgcn_mfma_f32_32x32x16_f16 tl_cdna_product<32, 8, _Float16>
#define __builtin_amdgcn_mfma_f32_16x16x32_bf16 tl_cdna_product<16, 8, tl_brain_float>
#define __builtin_amdgcn_mfma_f32_32x32x16_bf16 tl_cdna_product<32, 8, tl_brain_float>
#define __builtin_amdgcn_mfma_i32_16x16x64_i8 tl_cdna_product<16, 16, signed char>
#define __builtin_amdgcn_mfma_i32_32x32x32_i8 tl_cdna_product<32, 16, signed char>
#define __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8 tl_cdna_product<16, 8, tl_fp8, tl_fp8>
#define __builtin_amdgcn_mfma_f32_32x32x16_fp8_fp8 tl_cdna_product<32, 8, tl_fp8, tl_fp8>
#define __builtin_amdgcn_mfma_f32_16x16x32_fp8_bf8 tl_cdna_product<16, 8, tl_fp8, tl_bf8>
#define __builtin_amdgcn_mfma_f32_32x32x16_fp8_bf8 tl_cdna_product<32, 8, tl_fp8, tl_bf8>
#define __builtin_amdgcn_mfma_f32_16x16x32_bf8_fp8 tl_cdna_product<16, 8, tl_bf8, tl_fp8>
#define __builtin_amdgcn_mfma_f32_32x32x16_bf8_fp8 tl_cdna_product<32, 8, tl_bf8, tl_fp8>
#define __builtin_amdgcn_mfma_f32_16x16x32_bf8_bf8 tl_cdna_product<16, 8, tl_bf8, tl_bf8>
#define __builtin_amdgcn_mfma_f32_32x32x16_bf8_bf8 tl_cdna_product<32, 8, tl_bf8, tl_bf8>
#define __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4 tl_scaled_product<16>
#define __builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4 tl_scaled_product<32>
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32 tl_rdna3_product<_Float16>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32 tl_rdna3_product<tl_brain_float>
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(a_signed, a, b_signed, b, d, clamps) \
  tl_rdna3_product<tl_byte<a_signed>, tl_byte<b_signed>>(a, b, d)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12 tl_rdna4_product<_Float16>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12 tl_rdna4_product<tl_brain_float>
#define __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12 tl_rdna4_product<tl_fp8, tl_fp8>
#define __builtin_amdgcn_wmma_f32_16x16x16_fp8_bf8_w32_gfx12 tl_rdna4_product<tl_fp8, tl_bf8>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf8_fp8_w32_gfx12 tl_rdna4_product<tl_bf8, tl_fp8>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf8_bf8_w32_gfx12 tl_rdna4_product<tl_bf8, tl_bf8>
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(a_signed, a, b_signed, b, d, clamps) \
  tl_rdna4_product<tl_byte<a_signed>, tl_byte<b_signed>>(a, b, d)
