// The instructions that allocate, fill and read tensor memory, and those that order them.

#include "backends/cuda/ops/tensor_memory.h"

#include <bit>

#include "backends/cuda/ops/intrinsics.h"
#include "backends/cuda/ops/matrix_model.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

constexpr int64_t kColumns = 512;
constexpr std::string_view kLoads = "tcgen05.ld";
constexpr std::string_view kStores = "tcgen05.st";

// tcgen05_alloc(slot, columns, blocks) writes the address of the columns to a word of shared memory, and gives up the
// right to allocate more. tcgen05_dealloc(storage, address, columns, blocks) gives them back.

void model_alloc(Machine& machine) {
  machine.require_whole_warp("tcgen05.alloc");
  const int64_t columns = int_arg(machine, 1);
  if (columns < 32 || columns > kColumns || !std::has_single_bit(static_cast<uint64_t>(columns)))
    machine.fault(fmt::format("tensor memory is allocated by powers of two from 32 to 512 columns, not {}", columns));
  const auto address = static_cast<uint32_t>(machine.lend_columns(columns, kColumns));
  machine.write(0, machine.pointer(0, 0), std::as_bytes(std::span(&address, 1)));
}

std::string emit_alloc(const Call& applied, CEmitter& out) {
  return fmt::format(R"(asm volatile("tcgen05.alloc.cta_group::{0}.sync.aligned.shared::cta.b32 [%0], {1}; )"
                     R"(tcgen05.relinquish_alloc_permit.cta_group::{0}.sync.aligned;" :: "r"({2}) : "memory"))",
                     immediate(applied, 2), immediate(applied, 1), shared_address(applied.args[0], out));
}

// The next owner may write the columns at once, so this counts as a write.
void model_dealloc(Machine& machine) {
  machine.require_whole_warp("tcgen05.dealloc");
  const int64_t columns = int_arg(machine, 2);
  machine.return_columns(int_arg(machine, 1), columns);
  machine.write(0, machine.pointer(0, 0), std::vector(columns * kLanes * kCellBytes, std::byte{0xA5}));
}

std::string emit_dealloc(const Call& applied, CEmitter& out) {
  return fmt::format(R"(asm volatile("tcgen05.dealloc.cta_group::{}.sync.aligned.b32 %0, {};" :: "r"({}) : "memory"))",
                     immediate(applied, 3), immediate(applied, 2), out.expr(applied.args[1]));
}

// tcgen05_ld(registers, buffer, address, bits, repeats) and tcgen05_st(buffer, registers, address, bits, repeats) move
// 16 lanes of `bits` bits, 128 or 256, so many times along the columns. Four threads share a lane, and each has the
// same columns of the lane 8 further on too.

template <bool IsLoad>
void model_move(Machine& machine) {
  constexpr int kRegisters = IsLoad ? 0 : 1;
  constexpr int kBuffer = IsLoad ? 1 : 0;
  machine.require_whole_warp(IsLoad ? kLoads : kStores);
  const uint64_t address = machine.value(2, 0).bits;
  const int64_t warp = machine.first_thread() / machine.warp_size();
  const auto first_lane = static_cast<int64_t>(address >> 16);
  if (first_lane % 16 != 0 || first_lane / 32 != warp % 4) {
    machine.fault(fmt::format("warp {} reaches for lanes {} to {} of tensor memory, but has only lanes {} to {}", warp,
                              first_lane, first_lane + 15, warp % 4 * 32, warp % 4 * 32 + 31));
  }
  const int64_t adjacent = int_arg(machine, 3) / 128;
  for (const int thread : machine.lanes()) {
    if (machine.value(2, thread).bits != address) machine.fault("the threads of a warp must give one address");
    machine.issue_on_queue(thread, IsLoad ? kLoads : kStores, Machine::Proxy::Generic);
    for (int64_t reg = 0; reg < int_arg(machine, 4) * 2 * adjacent; ++reg) {
      const int64_t column = (reg / (2 * adjacent) * 4 + thread % 4) * adjacent + reg % adjacent;
      const Pointer cell =
          tensor_cell(machine, kBuffer, machine.block_rank(), address, thread / 4 + reg / adjacent % 2 * 8, column);
      const Pointer held = machine.pointer(kRegisters, thread) + reg * kCellBytes;
      machine.move(thread, IsLoad ? held : cell, thread, IsLoad ? cell : held, kCellBytes);
    }
  }
}

template <bool IsLoad>
std::string emit_move(const Call& applied, CEmitter& out) {
  constexpr int kRegisters = IsLoad ? 0 : 1;
  const std::string shape = fmt::format("16x{}b", immediate(applied, 3));
  const int64_t repeats = immediate(applied, 4);
  const int count = static_cast<int>(immediate(applied, 3) / 64 * repeats);
  const bool is_float32 = element_type(applied, kRegisters) == DType::Float32;
  const std::string word = is_float32 ? "float" : "unsigned";
  const std::string registers =
      array_operands(fmt::format("{}{}", IsLoad ? "=" : "", is_float32 ? 'f' : 'r'), "r", count);
  const std::string body =
      IsLoad ? fmt::format(
                   "asm volatile(\"tcgen05.ld.sync.aligned.{}.x{}.b32 {{{}}}, [%{}];\"\n      : {}\n      : "
                   "\"r\"(address) : \"memory\");",
                   shape, repeats, placeholders(0, count), count, registers)
             : fmt::format(
                   "asm volatile(\"tcgen05.st.sync.aligned.{}.x{}.b32 [%0], {{{}}};\"\n      :: "
                   "\"r\"(address), {} : \"memory\");",
                   shape, repeats, placeholders(1, count), registers);
  const std::string name =
      device_function(out, "void", fmt::format("tl_{}_{}_x{}_{}", applied.op->name, shape, repeats, word),
                      word + "* r, unsigned address", body);
  const std::string place = out.expr(applied.args[kRegisters]);
  return fmt::format("{}(({}*){}, {})", name, word, place, out.expr(applied.args[2]));
}

template <bool IsLoad>
void model_tcgen05_wait(Machine& machine) {
  machine.require_whole_warp("tcgen05.wait");
  for (const int thread : machine.lanes()) {
    machine.commit(thread, IsLoad ? kLoads : kStores);
    machine.wait_queue(thread, IsLoad ? kLoads : kStores, 0);
  }
}

// tcgen05_cp(buffer, shared, address, descriptor, blocks) copies 32 rows of 16 bytes to each quarter of the lanes.

void model_tcgen05_copy(Machine& machine) {
  for (const int thread : machine.lanes()) {
    machine.issue_in_order(thread);
    for (const int rank : ranks_of(machine, int_arg(machine, 4))) {
      const SharedMatrix source(machine, machine.pointer(1, thread).in_block(rank), machine.value(3, thread).bits);
      for (int lane = 0; lane < kLanes; ++lane) {
        for (int64_t column = 0; column < 4; ++column) {
          machine.move(thread, tensor_cell(machine, 0, rank, machine.value(2, thread).bits, lane, column), thread,
                       source.chunk(lane % 32, 0, /*is_k_major=*/true) + column * kCellBytes, kCellBytes);
        }
      }
    }
  }
}

std::string emit_tcgen05_copy(const Call& applied, CEmitter& out) {
  const std::string address = out.expr(applied.args[2]);
  return fmt::format(
      R"(asm volatile("tcgen05.cp.cta_group::{}.32x128b.warpx4 [%0], %1;" :: "r"({}), "l"({}) : "memory"))",
      immediate(applied, 4), address, matrix_descriptor(applied, 1, 3, out));
}

// tcgen05_commit(mbarrier, blocks, to both) arrives once the thread's products and copies so far are complete.

void model_tcgen05_commit(Machine& machine) {
  for (const int thread : machine.lanes()) {
    for (const int rank : ranks_of(machine, int_arg(machine, 2) != 0 ? 2 : 1))
      machine.arrive_when_done(thread, machine.pointer(0, thread).in_block(rank));
  }
}

std::string emit_tcgen05_commit(const Call& applied, CEmitter& out) {
  const bool to_both = immediate(applied, 2) != 0;
  return fmt::format(
      R"(asm volatile("tcgen05.commit.cta_group::{}.mbarrier::arrive::one.shared::cluster{}.b64 [%0]{};")"
      R"( :: "r"({}){} : "memory"))",
      immediate(applied, 1), to_both ? ".multicast::cluster" : "", to_both ? ", %1" : "",
      shared_address(applied.args[0], out), to_both ? R"(, "h"((unsigned short)3))" : "");
}

// tcgen05_sf_warp_transpose(words) has a warp turn 4 rows of 32 words into 32 rows of 4, which tcgen05_cp takes.

void model_transpose(Machine& machine) {
  machine.require_whole_warp("tcgen05_sf_warp_transpose");
  if (!machine.leads_group()) return;
  std::array<uint32_t, kLanes> words{};
  const auto bytes_of_word = [&](int word) { return std::as_writable_bytes(std::span(words).subspan(word, 1)); };
  for (int word = 0; word < kLanes; ++word)
    machine.read(word % 32, machine.pointer(0, 0) + word * kCellBytes, bytes_of_word(word));
  machine.sync_warp();
  for (int word = 0; word < kLanes; ++word)
    machine.write(word % 32, machine.pointer(0, 0) + (word % 32 * 4 + word / 32) * kCellBytes, bytes_of_word(word));
}

std::string emit_transpose(const Call& applied, CEmitter& out) {
  const std::string name = device_function(out, "void", "tl_transpose_scales", "unsigned* words",
                                           R"(const unsigned lane = threadIdx.x % 32;
  const uint4 row = {words[lane], words[lane + 32], words[lane + 64], words[lane + 96]};
  __syncwarp();
  ((uint4*)words)[lane] = row;)");
  return fmt::format("{}((unsigned*){})", name, out.expr(applied.args[0]));
}

// elect_one() holds in one thread of a warp, always the same. It tells ptxas that a single thread goes on.

void model_elect(Machine& machine) {
  machine.require_whole_warp("elect.sync");
  for (const int lane : machine.lanes()) machine.set_result(lane, Scalar::from_int(DType::Bool, lane == 0 ? 1 : 0));
}

std::string emit_elect(const Call& /*applied*/, CEmitter& out) {
  return device_function(out, "bool", "tl_elect_one", "", R"(unsigned chosen;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(chosen));
  return chosen != 0;)") +
         "()";
}

}  // namespace

Pointer tensor_cell(Machine& machine, int buffer_arg, int rank, uint64_t address, int64_t lanes, int64_t columns) {
  const int64_t lane = static_cast<int64_t>(address >> 16) + lanes;
  const int64_t column = static_cast<int64_t>(address & 0xFFFF) + columns;
  if (lane >= kLanes || column >= kColumns)
    machine.fault(fmt::format("tensor memory has no lane {} and column {}", lane, column));
  Pointer cell = machine.pointer(buffer_arg, machine.lanes().front());
  cell.offset = ((column - machine.first_lent_column(rank)) * kLanes + lane) * kCellBytes;
  return rank == machine.block_rank() ? cell : cell.in_block(rank);
}

SharedMatrix::SharedMatrix(Machine& machine, Pointer first, uint64_t descriptor)
    : start(first),
      leading(static_cast<int64_t>(descriptor >> 16 & 0x3FFF) * 16),
      stride(static_cast<int64_t>(descriptor >> 32 & 0x3FFF) * 16) {
  constexpr std::array<int64_t, 8> kSwizzles = {0, -1, 128, -1, 64, -1, 32, -1};
  swizzle = kSwizzles[descriptor >> 61];
  const bool has_fixed_bits = (descriptor & 0xC000FFFF) == 0 && (descriptor >> 46 & 0x7FFF) == 1;
  if (swizzle < 0 || !has_fixed_bits) machine.fault(fmt::format("{:#x} is not a valid matrix descriptor", descriptor));
  machine.require_aligned(start, 16, "a matrix descriptor");
}

Pointer SharedMatrix::chunk(int64_t row, int64_t along, bool is_k_major) const {
  const int64_t width = std::max<int64_t>(swizzle, 16);
  const bool trades_offsets = !is_k_major && swizzle == 0;
  const int64_t offset = along / width * (trades_offsets ? stride : leading) +
                         row / 8 * (trades_offsets ? leading : stride) + row % 8 * width + along % width;
  return swizzled(start + offset, swizzle);
}

std::vector<int> ranks_of(Machine& machine, int64_t blocks) {
  const int own = machine.block_rank();
  return blocks == 1 ? std::vector{own} : std::vector{own & ~1, own | 1};
}

std::string matrix_descriptor(const Call& applied, size_t start, size_t fields, CEmitter& out) {
  const auto [base, chunks] = out.base_and_offset(*applied.args[start].as<Address>(), 16);
  const std::string name = device_function(
      out, "unsigned long long", "tl_matrix_descriptor", "const void* base, int chunks, unsigned long long fields",
      R"(const unsigned address = (unsigned)__cvta_generic_to_shared(base) & 0x3ffff;
  return fields >> 32 << 32 | (address >> 4 | (unsigned)fields) + chunks;)");
  return fmt::format("{}({}, {}, {:#x}ull)", name, base, chunks, static_cast<uint64_t>(immediate(applied, fields)));
}

std::vector<Intrinsic> tensor_memory_intrinsics() {
  using enum ArgUse;
  const char* feature = "tensor memory";
  Op elect = effect_op("elect_one", Effect::Convergent, {}, model_elect);
  elect.result = [](std::span<const Expr>) { return DType::Bool; };
  return {
      {effect_op("tcgen05_alloc", Effect::Signal, {Writes, Value, Value}, model_alloc), feature, emit_alloc},
      {effect_op("tcgen05_dealloc", Effect::Memory, {Writes, Value, Value, Value}, model_dealloc), feature,
       emit_dealloc},
      {effect_op("tcgen05_ld", Effect::Memory, {Writes, Reads, Value, Value, Value}, model_move<true>), feature,
       emit_move<true>},
      {effect_op("tcgen05_st", Effect::Memory, {Writes, Reads, Value, Value, Value}, model_move<false>), feature,
       emit_move<false>},
      {effect_op("tcgen05_wait_ld", Effect::Signal, {}, model_tcgen05_wait<true>), feature,
       [](const Call&, CEmitter&) { return instruction("tcgen05.wait::ld.sync.aligned"); }},
      {effect_op("tcgen05_wait_st", Effect::Signal, {}, model_tcgen05_wait<false>), feature,
       [](const Call&, CEmitter&) { return instruction("tcgen05.wait::st.sync.aligned"); }},
      {with_traits(effect_op("tcgen05_cp", Effect::Issue, {Updates, Reads, Value, Value, Value}, model_tcgen05_copy),
                   {Trait::AsyncProxy}),
       feature, emit_tcgen05_copy},
      {with_traits(effect_op("tcgen05_commit", Effect::Signal, {Updates, Value, Value}, model_tcgen05_commit),
                   {Trait::HandsOver}),
       feature, emit_tcgen05_commit},
      {with_traits(effect_op("tcgen05_sf_warp_transpose", Effect::Memory, {Updates}, model_transpose),
                   {Trait::ActsForGroup}),
       feature, emit_transpose},
      {effect_op("tcgen05_before_thread_sync", Effect::Signal, {}, model_nothing), feature,
       [](const Call&, CEmitter&) { return instruction("tcgen05.fence::before_thread_sync"); }},
      {with_traits(effect_op("tcgen05_after_thread_sync", Effect::Signal, {}, model_nothing), {Trait::OpensProducts}),
       feature, [](const Call&, CEmitter&) { return instruction("tcgen05.fence::after_thread_sync"); }},
      {elect, "tma", emit_elect},
  };
}

}  // namespace tilec::cuda
