#include "tests/backends/cuda/cutlass/witness.h"

// On the host, CUTLASS prints a complaint each time that it takes the address of shared memory, and gives 0.
#include <cute/util/print.hpp>
#define printf(...) static_cast<void>(0)
#include <cute/arch/util.hpp>
#undef printf

#include <cute/tensor.hpp>

// These need the one above first.
#include <cute/atom/copy_traits_sm100.hpp>
#include <cute/atom/mma_traits_sm100.hpp>

namespace tilec::testing {
namespace {

using namespace cute;
using UMMA::Major;

template <class T>
constexpr DType kDType = DType::Void;
template <>
constexpr DType kDType<half_t> = DType::Float16;
template <>
constexpr DType kDType<bfloat16_t> = DType::BFloat16;
template <>
constexpr DType kDType<tfloat32_t> = DType::Float32;
template <>
constexpr DType kDType<int8_t> = DType::Int8;
template <>
constexpr DType kDType<uint8_t> = DType::UInt8;
template <>
constexpr DType kDType<float_e4m3_t> = DType::Float8E4M3;
template <>
constexpr DType kDType<float_e5m2_t> = DType::Float8E5M2;
template <>
constexpr DType kDType<float_e2m1_t> = DType::Float4E2M1;
template <>
constexpr DType kDType<float_ue4m3_t> = DType::Float8E4M3;
template <>
constexpr DType kDType<float_ue8m0_t> = DType::Float8E8M0;

template <class A, class B, class Scale, int M, Major MajorA, Major MajorB, int... Eighth>
void add_widths(Witness& witness, std::integer_sequence<int, Eighth...>) {
  using C = std::conditional_t<std::is_integral_v<A>, int32_t, float>;
  int n = 0;
  const auto add = [&](uint32_t bits) {
    witness.instructions.push_back(
        {kDType<A>, kDType<B>, kDType<Scale>, M, n += 8, MajorA == Major::MN, MajorB == Major::MN, bits});
  };
  if constexpr (std::is_void_v<Scale>) {
    (add(UMMA::make_instr_desc<A, B, C, M, 8 * Eighth + 8, MajorA, MajorB>().desc_), ...);
  } else {
    (add(UMMA::make_instr_desc_block_scaled<A, B, C, Scale, M, 8 * Eighth + 8, MajorA, MajorB>().desc_), ...);
  }
}

template <class A, class B, class Scale, Major MajorA, Major MajorB>
void add_shapes(Witness& witness) {
  constexpr std::make_integer_sequence<int, 32> kWidths;
  if constexpr (std::is_void_v<Scale>) add_widths<A, B, Scale, 64, MajorA, MajorB>(witness, kWidths);
  add_widths<A, B, Scale, 128, MajorA, MajorB>(witness, kWidths);
  add_widths<A, B, Scale, 256, MajorA, MajorB>(witness, kWidths);
}

template <class A, class B = A, class Scale = void>
void add_instructions(Witness& witness) {
  add_shapes<A, B, Scale, Major::K, Major::K>(witness);
  if constexpr (sizeof_bits_v<A> == 8 || sizeof_bits_v<A> == 16) {
    add_shapes<A, B, Scale, Major::K, Major::MN>(witness);
    add_shapes<A, B, Scale, Major::MN, Major::K>(witness);
    add_shapes<A, B, Scale, Major::MN, Major::MN>(witness);
  }
}

template <class One, class Other, class Scale = void>
void add_mixtures(Witness& witness) {
  add_instructions<One, One, Scale>(witness);
  add_instructions<One, Other, Scale>(witness);
  add_instructions<Other, One, Scale>(witness);
  add_instructions<Other, Other, Scale>(witness);
}

/// The panels of an MN-major tile each have all of its depth.
template <class T, class Atom, Major Order, int Lines, int Depth>
void add_operand(Witness& witness) {
  using Tiling = std::conditional_t<Order == Major::K, Step<_1, _2>, Step<_2, _1>>;
  alignas(1024) static T memory[Lines * Depth];
  const auto tile =
      make_tensor(make_smem_ptr(&memory[0]), tile_to_shape(Atom{}, Shape<Int<Lines>, Int<Depth>>{}, Tiling{}));
  const auto step = local_tile(tile, Shape<Int<Lines>, Int<32 / sizeof(T)>>{}, make_coord(_0{}, _0{}));
  Witness::Operand operand{kDType<T>, Order == Major::MN, Lines, Depth, UMMA::make_umma_desc<Order>(step).desc_, {}};
  for (int element = 0; element < Lines * Depth; ++element)
    operand.offsets.push_back(static_cast<int>((&tile(element / Depth, element % Depth) - memory) * sizeof(T)));
  witness.operands.push_back(operand);
}

/// Three narrow panels, or two of 128 bytes, are the fewest beyond one that do not make a wider one.
template <class T, template <class> class KMajor, template <class> class MnMajor, int Bytes>
void add_swizzle(Witness& witness) {
  constexpr int kPanel = Bytes / sizeof(T);
  constexpr int kPanels = Bytes == 128 ? 2 : 3;
  add_operand<T, KMajor<T>, Major::K, 64, kPanels * kPanel>(witness);
  if constexpr (sizeof(T) == 2) add_operand<T, KMajor<T>, Major::K, 8, kPanel>(witness);
  if constexpr (sizeof(T) < 4) {
    add_operand<T, MnMajor<T>, Major::MN, kPanel, 32>(witness);
    add_operand<T, MnMajor<T>, Major::MN, kPanels * kPanel, 64>(witness);
  }
}

template <class T>
void add_operands(Witness& witness) {
  add_swizzle<T, UMMA::Layout_K_SW32_Atom, UMMA::Layout_MN_SW32_Atom, 32>(witness);
  add_swizzle<T, UMMA::Layout_K_SW64_Atom, UMMA::Layout_MN_SW64_Atom, 64>(witness);
  add_swizzle<T, UMMA::Layout_K_SW128_Atom, UMMA::Layout_MN_SW128_Atom, 128>(witness);
}

template <class Load, int Bits>
void add_cells(Witness& witness) {
  using Traits = Copy_Traits<Load>;
  for (int thread = 0; thread < 32; ++thread) {
    for (int word = 0; word < Bits / 32; ++word) {
      const int bit = typename Traits::ValID{}(typename Traits::DstLayout{}(thread, 32 * word));
      witness.cells.push_back({Bits, thread, word, bit / TMEM::DP_b{}, bit % TMEM::DP_b{} / 32});
    }
  }
}

template <int Rows>
std::vector<int> lanes_of_rows() {
  const auto layout = UMMA::tmem_frg_1sm<float>::make(Shape<Shape<Int<Rows>, _8>, _1, _1>{}).layout();
  std::vector<int> lanes;
  for (int row = 0; row < Rows; ++row) lanes.push_back(layout(make_coord(row, 0), 0, 0) >> 16);
  return lanes;
}

}  // namespace

Witness ask_cutlass() {
  Witness witness;
  add_instructions<half_t>(witness);
  add_instructions<bfloat16_t>(witness);
  add_instructions<tfloat32_t>(witness);
  add_mixtures<int8_t, uint8_t>(witness);
  add_mixtures<float_e4m3_t, float_e5m2_t>(witness);
  add_mixtures<float_e4m3_t, float_e5m2_t, float_ue8m0_t>(witness);
  add_instructions<float_e2m1_t, float_e2m1_t, float_ue8m0_t>(witness);
  add_instructions<float_e2m1_t, float_e2m1_t, float_ue4m3_t>(witness);
  add_operands<int8_t>(witness);
  add_operands<half_t>(witness);
  add_operands<tfloat32_t>(witness);
  add_cells<SM100_TMEM_LOAD_16dp128b2x, 128>(witness);
  add_cells<SM100_TMEM_LOAD_16dp256b2x, 256>(witness);
  witness.lanes_of_64_rows = lanes_of_rows<64>();
  witness.lanes_of_128_rows = lanes_of_rows<128>();
  witness.scale_byte_1_of_a =
      UMMA::make_runtime_instr_desc_block_scaled(UMMA::InstrDescriptorBlockScaled{}, 1U << 30, 0) >> 32;
  witness.scale_byte_1_of_b =
      UMMA::make_runtime_instr_desc_block_scaled(UMMA::InstrDescriptorBlockScaled{}, 0, 1U << 30) >> 32;
  alignas(16) static uint8_t scales[512];
  const auto rows = make_tensor(make_smem_ptr(&scales[0]), Layout<Shape<_32, _16>, Stride<_16, _1>>{});
  witness.scale_copy = UMMA::make_umma_desc<Major::K>(rows).desc_;
  return witness;
}

}  // namespace tilec::testing
