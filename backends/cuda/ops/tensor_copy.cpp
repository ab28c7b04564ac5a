#include <array>
#include <bit>

#include "backends/cuda/ops/intrinsics.h"
#include "backends/cuda/ops/matrix_model.h"
#include "backends/cuda/ops/tensor_map.h"
#include "src/ir/arithmetic.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

constexpr int64_t kChunkBytes = 16;

struct BoxAxis {
  int64_t extent;
  int64_t stride;
  int64_t box;
  int64_t start;
};

/// Reads the axes and checks them against the rules for tensor maps.
std::vector<BoxAxis> read_axes(Machine& machine, int first, int lane, int64_t element) {
  std::vector<BoxAxis> axes;
  for (int arg = first; arg + kArgumentsPerAxis <= machine.arg_count(); arg += kArgumentsPerAxis) {
    const auto at = [&](int offset) { return machine.value(arg + offset, lane).as_int(); };
    axes.push_back({at(0), at(1) * element, at(2), at(3)});
    const bool is_inner = axes.size() == 1;
    const BoxAxis& axis = axes.back();
    const bool is_aligned = is_inner ? axis.stride == element && axis.box * element % kChunkBytes == 0 &&
                                           axis.start * element % kChunkBytes == 0
                                     : axis.stride % kChunkBytes == 0;
    if (!is_aligned || axis.extent < 1 || axis.box < 1 || axis.box > 256)
      machine.fault("a tensor copy breaks the size or alignment rules of tensor maps");
  }
  if (axes.empty() || axes.size() > 5) machine.fault("a tensor copy has one to five axes");
  return axes;
}

void add_run(Machine& machine, int lane, Pointer to, Pointer from, int64_t bytes) {
  const DType dtype = machine.element_type(1);
  for (int64_t at = 0; at < bytes; at += bytes_of(dtype)) {
    Scalar addend{dtype, 0};
    machine.read(lane, from + at, std::as_writable_bytes(std::span(&addend.bits, 1)).first(bytes_of(dtype)));
    const Scalar old = machine.atomic_read(lane, to + at, /*acquires=*/false);
    machine.atomic_write(lane, to + at, apply(BinaryOp::Add, old, addend), /*releases=*/false);
  }
}

/// How a tensor copy differs from a plain store.
struct Mode {
  bool is_load = false;
  int32_t rank = -1;          ///< of the block that it fills, if it is multicast
  int32_t barrier_rank = -1;  ///< of the block that it pays to
  bool adds = false;
  bool has_four_rows = false;
};

/// The box lies densely in shared memory. Elements outside the tensor load as zero and are not stored.
void copy_box(Machine& machine, int lane, const Mode& mode) {
  const auto [is_load, rank, barrier_rank, adds, has_four_rows] = mode;
  constexpr std::array<std::byte, kChunkBytes> kZeros{};
  const int64_t element = bytes_of(machine.element_type(1));
  const int64_t swizzle = int_arg(machine, 2);
  const int more_rows = rank >= 0 ? 5 : is_load ? 4 : 3;
  std::vector<BoxAxis> axes = read_axes(machine, more_rows + (has_four_rows ? 3 : 0), lane, element);
  if (has_four_rows && (axes.size() != 2 || std::exchange(axes[1].box, 4) != 1))
    machine.fault("four rows are copied by a map of two axes, whose box is one row");
  if (swizzle != 0 && axes[0].box * element != swizzle) machine.fault("a swizzled box must be as wide as its swizzle");
  machine.require_aligned(machine.pointer(0, lane), 128, "a tensor copy");
  machine.require_aligned(machine.pointer(1, lane), kChunkBytes, "a tensor map");
  int64_t bytes = element;
  for (const BoxAxis& axis : axes) bytes *= axis.box;
  if (is_load) machine.issue_on_mbarrier(lane, machine.pointer(3, lane).in_block(barrier_rank), bytes);
  if (!is_load) machine.issue_on_queue(lane, kTensorStoreQueue, Machine::Proxy::Async);

  for (int64_t offset = 0; offset < bytes; offset += kChunkBytes) {
    Pointer global = machine.pointer(1, lane);
    int64_t inside = kChunkBytes;
    int64_t rest = offset / element;
    for (const BoxAxis& axis : axes) {
      const int step = static_cast<int>(rest % axis.box);
      const bool is_listed = has_four_rows && &axis != axes.data() && step > 0;
      const int64_t index = is_listed ? machine.value(more_rows + step - 1, lane).as_int() : axis.start + step;
      if (&axis == axes.data()) inside = std::clamp<int64_t>((axis.extent - index) * element, 0, kChunkBytes);
      if (index < 0 || index >= axis.extent) inside = 0;
      global = global + index * axis.stride;
      rest /= axis.box;
    }
    const Pointer shared = swizzled(machine.pointer(0, lane).in_block(rank) + offset, swizzle);
    if (adds) add_run(machine, lane, global, shared, inside);
    if (inside > 0 && !adds) machine.move(lane, is_load ? shared : global, lane, is_load ? global : shared, inside);
    if (is_load && inside < kChunkBytes) machine.write(lane, shared + inside, std::span(kZeros).subspan(inside));
  }
}

template <bool IsLoad, bool HasFourRows = false>
void model_tensor_copy(Machine& machine) {
  for (const int lane : machine.lanes()) copy_box(machine, lane, {.is_load = IsLoad, .has_four_rows = HasFourRows});
}

void model_load_in_pair(Machine& machine) {
  for (const int lane : machine.lanes()) copy_box(machine, lane, {.is_load = true, .barrier_rank = 0});
}

void model_add(Machine& machine) {
  for (const int lane : machine.lanes()) copy_box(machine, lane, {.adds = true});
}

void model_multicast(Machine& machine) {
  for (const int lane : machine.lanes()) {
    for (uint64_t mask = machine.value(4, lane).bits & UINT16_MAX; mask != 0; mask &= mask - 1)
      copy_box(machine, lane,
               {.is_load = true, .rank = std::countr_zero(mask), .barrier_rank = std::countr_zero(mask)});
  }
}

// bulk_load(shared, global, bytes, mbarrier) copies a run of bytes, and pays them to the mbarrier.

void model_bulk_load(Machine& machine) {
  for (const int lane : machine.lanes()) {
    const int64_t bytes = machine.value(2, lane).as_int();
    if (bytes <= 0 || bytes % kChunkBytes != 0)
      machine.fault(fmt::format("a bulk copy takes a multiple of 16 bytes, not {}", bytes));
    for (const int side : {0, 1}) machine.require_aligned(machine.pointer(side, lane), kChunkBytes, "a bulk copy");
    machine.issue_on_mbarrier(lane, machine.pointer(3, lane), bytes);
    machine.move(lane, machine.pointer(0, lane), lane, machine.pointer(1, lane), bytes);
  }
}

std::string emit_bulk_load(const Call& applied, CEmitter& out) {
  const std::string name = device_function(
      out, "void", "tl_bulk_load", "unsigned dst, const void* src, unsigned bytes, unsigned barrier",
      R"(asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
      :: "r"(dst), "l"(src), "r"(bytes), "r"(barrier) : "memory");)");
  return fmt::format("{}({})", name,
                     comma_separated({shared_address(applied.args[0], out), out.expr(applied.args[1]),
                                      out.expr(applied.args[2]), shared_address(applied.args[3], out)}));
}

void model_store_commit(Machine& machine) {
  for (const int lane : machine.lanes()) machine.commit(lane, kTensorStoreQueue);
}

std::string emit_store_commit(const Call& /*applied*/, CEmitter& /*out*/) {
  return R"(asm volatile("cp.async.bulk.commit_group;" ::: "memory"))";
}

// tma_store_drain(shared, pending) waits until all but the latest `pending` groups of stores have read their sources.
// Naming the source tells the passes that it is in use until here.

void model_drain(Machine& machine) {
  for (const int lane : machine.lanes()) machine.wait_queue(lane, kTensorStoreQueue, int_arg(machine, 1));
}

std::string emit_drain(const Call& applied, CEmitter& /*out*/) {
  return fmt::format(R"(asm volatile("cp.async.bulk.wait_group.read {};" ::: "memory"))", immediate(applied, 1));
}

// tma_store_wait(pending, only_read) names no source. Unless `only_read`, it waits for the writes as well.

void model_store_wait(Machine& machine) {
  for (const int lane : machine.lanes()) machine.wait_queue(lane, kTensorStoreQueue, int_arg(machine, 0));
}

std::string emit_store_wait(const Call& applied, CEmitter& /*out*/) {
  return fmt::format(R"(asm volatile("cp.async.bulk.wait_group{} {};" ::: "memory"))",
                     immediate(applied, 1) != 0 ? ".read" : "", immediate(applied, 0));
}

}  // namespace

std::string emit_tensor_copy(const Call& copy, const std::string& map, const Target& target, CEmitter& out) {
  const bool adds = copy.op->name == "tma_add";
  const bool is_load = !copy.op->name.starts_with("tma_store") && !adds;
  const bool has_four_rows = copy.op->name.ends_with("_rows");
  const bool is_in_pair = copy.op->name == "tma_load_in_pair";
  std::vector<std::string> args{shared_address(copy.args[0], out), "&" + map};
  std::string parameters = "unsigned box, const void* map";
  std::string operands = R"("r"(box), "l"(map))";
  Exprs starts;
  for (size_t axis = copy.op->args.size(); axis < copy.args.size(); axis += kArgumentsPerAxis)
    starts.push_back(copy.args[axis + 3]);
  const size_t rank = starts.size();
  for (size_t row = 3; has_four_rows && row > 0; --row) starts.push_back(copy.args[copy.op->args.size() - row]);
  int count = 0;
  for (const Expr& start : starts) {
    args.push_back(out.expr(start));
    parameters += fmt::format(", int at{}", count);
    operands += fmt::format(", \"r\"(at{})", count++);
  }
  std::string instruction = fmt::format("global.shared::cta{}{}.bulk_group [%1, {{{}}}], [%0]", adds ? ".add" : "",
                                        has_four_rows ? ".tile::scatter4" : "", placeholders(2, count));
  if (is_load) {
    args.push_back(shared_address(copy.args[3], out));
    parameters += ", unsigned barrier";
    operands += R"(, "r"(barrier))";
    const char* mode = copy.op->name == "tma_multicast" ? ".multicast::cluster" : is_in_pair ? ".cta_group::2" : "";
    const bool stays_in_block = copy.op->name == "tma_load" && target.has("tma within a block");
    instruction = fmt::format("shared::{}.global{}.mbarrier::complete_tx::bytes{} [%0], [%1, {{{}}}], [%{}]",
                              stays_in_block ? "cta" : "cluster", has_four_rows ? ".tile::gather4" : "", mode,
                              placeholders(2, count), count + 2);
  }
  if (copy.op->name == "tma_multicast") {
    args.push_back(out.expr(copy.args[4]));
    parameters += ", unsigned short ranks";
    operands += R"(, "h"(ranks))";
    instruction += fmt::format(", %{}", count + 3);
  }
  const char* finds_barrier = is_in_pair ? "asm(\"mapa.shared::cluster.u32 %0, %0, 0;\" : \"+r\"(barrier));\n  " : "";
  const std::string body = fmt::format("{}asm volatile(\"cp{}.async.bulk.tensor.{}d.{};\"\n      :: {} : \"memory\");",
                                       finds_barrier, adds ? ".reduce" : "", rank, instruction, operands);
  return fmt::format("{}({})",
                     device_function(out, "void", fmt::format("tl_{}_{}d", copy.op->name, rank), parameters, body),
                     comma_separated(args));
}

std::vector<Intrinsic> tensor_copy_intrinsics() {
  using enum ArgUse;
  std::vector<Intrinsic> family = {
      {with_traits(effect_op("tma_load", Effect::Issue, {Writes, Reads, Value, Updates}, model_tensor_copy<true>),
                   {Trait::AsyncProxy}),
       "tma", nullptr},
      {with_traits(effect_op("tma_store", Effect::Issue, {Reads, Writes, Value}, model_tensor_copy<false>),
                   {Trait::AsyncProxy}),
       "tma", nullptr},
      {with_traits(effect_op("tma_multicast", Effect::Issue, {Writes, Reads, Value, Updates, Value}, model_multicast),
                   {Trait::AsyncProxy}),
       "cluster", nullptr},
      {with_traits(effect_op("bulk_load", Effect::Issue, {Writes, Reads, Value, Updates}, model_bulk_load),
                   {Trait::AsyncProxy}),
       "tma", emit_bulk_load},
      {with_traits(effect_op("tma_store_wait", Effect::Signal, {Value, Value}, model_store_wait),
                   {Trait::AwaitsStores}),
       "tma", emit_store_wait},
      {with_traits(effect_op("tma_add", Effect::Issue, {Reads, Writes, Value}, model_add), {Trait::AsyncProxy}), "tma",
       nullptr},
      {with_traits(effect_op("tma_load_in_pair", Effect::Issue, {Writes, Reads, Value, Updates}, model_load_in_pair),
                   {Trait::AsyncProxy}),
       "tensor memory", nullptr},
      {with_traits(effect_op("tma_load_rows", Effect::Issue, {Writes, Reads, Value, Updates, Value, Value, Value},
                             model_tensor_copy<true, true>),
                   {Trait::AsyncProxy}),
       "tensor memory", nullptr},
      {with_traits(effect_op("tma_store_rows", Effect::Issue, {Reads, Writes, Value, Value, Value, Value},
                             model_tensor_copy<false, true>),
                   {Trait::AsyncProxy}),
       "tensor memory", nullptr},
      {effect_op("tma_store_commit", Effect::Signal, {}, model_store_commit), "tma", emit_store_commit},
      {effect_op("tma_store_drain", Effect::Memory, {Reads, Value}, model_drain), "tma", emit_drain},
  };
  for (Intrinsic& intrinsic : family) intrinsic.op.variadic = is_tensor_copy(intrinsic.op);
  return family;
}

}  // namespace tilec::cuda
