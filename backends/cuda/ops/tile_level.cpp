// The meaning of the dialect's ops on whole tiles. They work on elements by their indices, wherever those lie.

#include "backends/cuda/ops/tile_level.h"

#include "backends/cuda/ops/intrinsics.h"
#include "backends/cuda/ops/matrix_model.h"
#include "backends/cuda/ops/tensor_memory.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

Pointer element_of(Machine& machine, int arg, int64_t row, int64_t column, int lane = -1) {
  const std::optional<Pointer> place = machine.element(arg, lane < 0 ? machine.lanes().front() : lane, row, column);
  if (!place) machine.fault(fmt::format("out of bounds: the tile of argument {} does not lie in its buffer", arg + 1));
  return *place;
}

/// The blocks that the group acts on: none if another warp or block does it.
std::vector<int> served_ranks(Machine& machine, bool by_pair) {
  if (!machine.leads_group() || (by_pair && machine.block_rank() % 2 != 0)) return {};
  return ranks_of(machine, by_pair ? 2 : 1);
}

enum class Scales : uint8_t { None, InTensorMemory, InShared };

class TileGemm {
 public:
  TileGemm(Machine& machine, Scales scales)
      : machine_(machine),
        lane_(machine.lanes().front()),
        scales_(scales),
        skipped_(scales == Scales::None ? 0 : kScaleArguments) {}

  void run() {
    const std::vector<int> ranks = served_ranks(machine_, scales_ != Scales::InShared && number(kByPair) != 0);
    if (ranks.empty()) return;
    if (scales_ != Scales::InShared) machine_.issue_in_order(lane_);
    Matrix whole_b{number(kGemmN), number(kGemmK), {}};
    for (const int rank : ranks) {
      const Matrix part = read(kGemmB, rank, whole_b.rows / static_cast<int>(ranks.size()), number(kTransposeB) == 0);
      whole_b.values.insert(whole_b.values.end(), part.values.begin(), part.values.end());
    }
    for (const int rank : ranks) {
      Matrix a = read(kGemmA, rank, number(kGemmM), number(kTransposeA) != 0);
      Matrix b = whole_b;
      if (scales_ != Scales::None) {
        scale(a, 0, rank);
        scale(b, 1, rank);
      }
      multiply(a, b, rank);
    }
  }

 private:
  int number(GemmArgument arg) const { return static_cast<int>(int_arg(machine_, skipped_ + arg)); }

  Matrix read(GemmArgument operand, int rank, int lines, bool depth_is_down) const {
    const DType stored = machine_.element_type(skipped_ + operand);
    const int together = scales_ != Scales::None && stored == DType::UInt8 ? 2 : 1;
    Matrix values{lines, number(kGemmK)};
    for (int line = 0; line < lines; ++line) {
      for (int k = 0; k < values.columns / together; ++k) {
        const Pointer place =
            element_of(machine_, skipped_ + operand, depth_is_down ? k : line, depth_is_down ? line : k);
        read_operands(machine_, lane_, place.in_block(rank), together == 2 ? DType::Float4E2M1 : stored, together,
                      &values.at(line, k * together));
      }
    }
    return values;
  }

  /// The word with the scales 4 * `word` to 4 * `word` + 3 of a line.
  Pointer scale_word(int side, int lines, int line, int word) const {
    if (scales_ == Scales::InTensorMemory)
      return element_of(machine_, side, line % 32, word * ((lines + kLanes - 1) / kLanes * 4) + line / 32);
    if (number(kInChunks) == 0) return element_of(machine_, side, line, word);
    const int words = number(kGemmK) / number(side == 0 ? kScaleDepthOfA : kScaleDepthOfB) / 4;
    const int place = word * lines + line % 32 * (lines / 32) + line / 32;
    return element_of(machine_, side, place / words, place % words);
  }

  void scale(Matrix& operand, int side, int rank) const {
    const int depth = number(side == 0 ? kScaleDepthOfA : kScaleDepthOfB);
    int start = number(kDepthStart);
    if (scales_ == Scales::InTensorMemory) start %= 4 * depth;
    if (scales_ == Scales::InShared && number(kInChunks) != 0) start = 0;
    for (int line = 0; line < operand.rows; ++line) {
      for (int k = 0; k < operand.columns; k += kFinestScaleDepth) {
        const int index = (start + k) / depth;
        const double factor =
            read_scale(machine_, lane_, scale_word(side, operand.rows, line, index / 4).in_block(rank) + index % 4,
                       depth == kFinestScaleDepth ? DType::Float8E4M3 : DType::Float8E8M0);
        for (int i = 0; i < kFinestScaleDepth; ++i) operand.at(line, k + i) *= factor;
      }
    }
  }

  void multiply(const Matrix& a, const Matrix& b, int rank) const {
    const DType dtype = machine_.element_type(skipped_ + kGemmC);
    const bool keeps_old = number(kClear) == 0;
    for (int row = 0; row < a.rows; ++row) {
      for (int column = 0; column < b.rows; ++column) {
        const Pointer place = element_of(machine_, skipped_ + kGemmC, row, column).in_block(rank);
        Scalar sum{dtype, 0};
        const auto bytes = std::as_writable_bytes(std::span(&sum.bits, 1)).first(bytes_of(dtype));
        if (keeps_old) machine_.read(lane_, place, bytes);
        sum = add_product(sum, a, row, b, column);
        machine_.write(lane_, place, bytes);
      }
    }
  }

  Machine& machine_;
  int lane_;
  Scales scales_;
  int skipped_;
};

template <Scales Kind>
void model_gemm(Machine& machine) {
  TileGemm(machine, Kind).run();
}

// tcgen05_mma_arrive(mbarrier, in both blocks) arrives once for its group, when what the group has started is complete.

void model_gemms_arrive(Machine& machine) {
  const int lane = machine.lanes().front();
  for (const int rank : served_ranks(machine, int_arg(machine, 1) != 0))
    machine.arrive_when_done(lane, machine.pointer(0, lane).in_block(rank));
}

// tcgen05_cp_warpx4(words, tile, column, by a pair) starts to copy 32 rows of 4 words to each 32 rows of the tile.

void model_scale_copy(Machine& machine) {
  const int lane = machine.lanes().front();
  for (const int rank : served_ranks(machine, int_arg(machine, 3) != 0)) {
    machine.issue_in_order(lane);
    for (int word = 0; word < 4 * kLanes; ++word) {
      machine.move(lane, element_of(machine, 1, word / 4, int_arg(machine, 2) + word % 4).in_block(rank), lane,
                   machine.pointer(0, lane).in_block(rank) + word % kLanes * kCellBytes, kCellBytes);
    }
  }
}

// tcgen05_load_rows(registers, element, columns) and tcgen05_store_rows(element, registers, columns) have a warp move
// 16 rows. Its threads hold them as they hold an operand of mma.sync, and at least two adjacent elements each.

template <bool IsLoad>
void model_rows(Machine& machine) {
  constexpr int kRegisters = IsLoad ? 0 : 1;
  constexpr int kTile = IsLoad ? 1 : 0;
  machine.require_whole_warp("a copy of tensor memory");
  const int64_t size = bytes_of(machine.element_type(kTile));
  const int64_t adjacent = std::max<int64_t>(4 / size, 2);
  for (const int lane : machine.lanes()) {
    for (int64_t reg = 0; reg < int_arg(machine, 2) / 2; ++reg) {
      const int64_t column = (reg / (2 * adjacent) * 4 + lane % 4) * adjacent + reg % adjacent;
      const Pointer place = element_of(machine, kTile, lane / 4 + reg / adjacent % 2 * 8, column);
      const Pointer held = machine.pointer(kRegisters, lane) + reg * size;
      machine.move(lane, IsLoad ? held : place, lane, IsLoad ? place : held, size);
    }
  }
}

// tma_gather4(tile, tensor, width, column, four rows, mbarrier) starts to load parts of four rows, and pays their
// bytes. tma_scatter4(tile, tensor, width, column, four rows) starts to store them. Each thread that gets there does
// so.

template <bool IsLoad>
void model_four_rows(Machine& machine) {
  const int64_t size = bytes_of(machine.element_type(0));
  const std::vector<std::byte> zero(size);
  for (const int lane : machine.lanes()) {
    const int64_t width = machine.value(2, lane).as_int();
    if (IsLoad) machine.issue_on_mbarrier(lane, machine.pointer(8, lane), 4 * width * size);
    if (!IsLoad) machine.issue_on_queue(lane, kTensorStoreQueue, Machine::Proxy::Async);
    for (int row = 0; row < 4; ++row) {
      for (int64_t column = 0; column < width; ++column) {
        const Pointer held = element_of(machine, 0, row, column, lane);
        const std::optional<Pointer> far =
            machine.element(1, lane, machine.value(4 + row, lane).as_int(), machine.value(3, lane).as_int() + column);
        if (far) machine.move(lane, IsLoad ? held : *far, lane, IsLoad ? *far : held, size);
        if (!far && IsLoad) machine.write(lane, held, zero);
      }
    }
  }
}

Op tile_op(const char* name, Effect effect, std::vector<ArgUse> places, size_t values, void (*model)(Machine&)) {
  places.insert(places.end(), values, ArgUse::Value);
  return narrow_op(effect_op(name, effect, std::move(places), model));
}

Op for_group(Op op) { return with_traits(std::move(op), {Trait::ActsForGroup}); }

}  // namespace

std::vector<Intrinsic> tile_level_intrinsics() {
  using enum ArgUse;
  using enum Effect;
  const char* feature = "tensor memory";
  Op gather = tile_op("tma_gather4", Issue, {Writes, Reads}, 6, model_four_rows<true>);
  gather.args.push_back(Updates);
  Op scale_copy = tile_op("tcgen05_cp_warpx4", Issue, {Reads, Writes}, 2, model_scale_copy);
  scale_copy.is_narrow = false;
  // barrier_of_first_block(mbarrier), as the barrier of a Copy, is that mbarrier in the first block of a pair.
  const Op of_first_block{
      .name = "barrier_of_first_block", .dialect = "cuda", .args = {Updates}, .result = [](std::span<const Expr>) {
        return DType::Handle;
      }};
  return {
      {for_group(tile_op("tcgen05_gemm", Issue, {Reads, Reads, Updates}, 7, model_gemm<Scales::None>)), feature},
      {for_group(tile_op("tcgen05_gemm_blockscaled", Issue, {Reads, Reads, Reads, Reads, Updates}, 10,
                         model_gemm<Scales::InTensorMemory>)),
       feature},
      {tile_op("mma_gemm_blockscaled", Memory, {Reads, Reads, Reads, Reads, Updates}, 10, model_gemm<Scales::InShared>),
       "scaled mma"},
      {with_traits(effect_op("tcgen05_mma_arrive", Signal, {Updates, Value}, model_gemms_arrive),
                   {Trait::HandsOver, Trait::ActsForGroup}),
       feature},
      {for_group(scale_copy), feature},
      {tile_op("tcgen05_load_rows", Memory, {Writes, Reads}, 1, model_rows<true>), feature},
      {tile_op("tcgen05_store_rows", Memory, {Writes, Reads}, 1, model_rows<false>), feature},
      // tcgen05_wait_gemms(pending) is the scheduler's wait for gemms whose accumulators are still fragments.
      {with_traits(effect_op("tcgen05_wait_gemms", Signal, {Value}, model_nothing), {Trait::AwaitsProducts}), feature},
      // deallocate_tmem(tile) says that later tiles may have its columns.
      {with_traits(tile_op("deallocate_tmem", Memory, {Updates}, 0, model_nothing), {Trait::ReleasesTile}), feature},
      // hold_tile(tile) is no instruction. It tells the passes that the tile is read up to here.
      {with_traits(tile_op("hold_tile", Memory, {Reads}, 0, model_nothing), {Trait::HoldsOperand}), feature,
       [](const Call&, CEmitter&) { return std::string(); }},
      {with_traits(gather, {Trait::MapsTensor}), feature},
      {with_traits(tile_op("tma_scatter4", Issue, {Reads, Writes}, 6, model_four_rows<false>),
                   {Trait::MapsTensor, Trait::StartsStore}),
       feature},
      {of_first_block, feature},
  };
}

}  // namespace tilec::cuda
