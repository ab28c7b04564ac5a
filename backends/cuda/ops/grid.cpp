// What goes beyond one block: clusters, the whole grid, and the launches before and after.

#include <array>
#include <cstring>

#include "backends/cuda/ops/intrinsics.h"
#include "src/support/errors.h"
#include "tilec/ir/operators.h"

namespace tilec::cuda {
namespace {

// A cooperative launch has a word for this at byte 4 of the driver's workspace, whose address is in two special
// registers. The blocks' shares add up to 2^31, so its top bit turns over when the last has come, ready for next time.
constexpr const char* kGridBarrier = R"(__syncthreads();
  if (threadIdx.x == 0) {
    unsigned high, low;
    asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
    unsigned* const word = (unsigned*)((unsigned long long)high << 32 | low) + 1;
    const unsigned others = gridDim.x * gridDim.y * gridDim.z - 1;
    const bool is_first = (blockIdx.x | blockIdx.y | blockIdx.z) == 0;
    __threadfence();
    const unsigned before = atomicAdd(word, is_first ? 0x80000000u - others : 1u);
    while ((*(volatile unsigned*)word ^ before) >> 31 == 0) {}
    __threadfence();
  }
  __syncthreads();)";

void model_cluster_arrive(Machine& machine) { machine.gang_arrive(int_arg(machine, 0) != 0); }
void model_cluster_wait(Machine& machine) { machine.gang_wait(); }

void model_sync(Machine& machine) {
  machine.gang_arrive(/*releases=*/true);
  machine.gang_wait();
}

std::string emit_cluster_arrive(const Call& applied, CEmitter& /*out*/) {
  return instruction(immediate(applied, 0) != 0 ? "barrier.cluster.arrive" : "barrier.cluster.arrive.relaxed");
}

// store_in_block(place, value, rank) stores to that place in the shared memory of another block of the cluster.

DType stores_its_type(std::span<const Expr> args) {
  if (args[0].as<Address>()->buffer->dtype != args[1].dtype()) throw error({}, "needs a value of the buffer's type");
  return DType::Void;
}

void model_remote_store(Machine& machine) {
  for (const int lane : machine.lanes()) {
    const Scalar value = machine.value(1, lane);
    const int64_t rank = machine.value(2, lane).as_int();
    if (rank < 0) machine.fault(fmt::format("there is no block of rank {}", rank));
    std::array<std::byte, sizeof value.bits> bytes{};
    std::memcpy(bytes.data(), &value.bits, bytes.size());
    machine.write(lane, machine.pointer(0, lane).in_block(static_cast<int32_t>(rank)),
                  std::span(bytes).first(bytes_of(value.dtype)));
  }
}

std::string emit_remote_store(const Call& applied, CEmitter& out) {
  const std::string name = out.function("void*", "tl_in_block", "void* own, unsigned rank", R"(void* peer;
  asm("mapa.u64 %0, %1, %2;" : "=l"(peer) : "l"(own), "r"(rank));
  return peer;)");
  const std::string place = out.expr(applied.args[0]);
  const std::string rank = out.expr(applied.args[2]);
  return fmt::format("*({}*){}({}, {}) = {}", out.type_name(element_type(applied, 0)), name, place, rank,
                     out.expr(applied.args[1]));
}

// read_clock() gives 32 bits of the clock.

/// The simulator has no time, so its clock counts the reads of it.
void model_clock(Machine& machine) {
  constexpr uint32_t kCyclesBetweenReads = 16;
  thread_local uint32_t now = 0;
  now += kCyclesBetweenReads;
  for (const int lane : machine.lanes()) machine.set_result(lane, {DType::UInt32, now});
}

std::string emit_clock(const Call& /*applied*/, CEmitter& out) {
  return out.function("unsigned", "tl_read_clock", "", R"(unsigned long long now;
  asm volatile("mov.u64 %0, %%clock64;" : "=l"(now));
  return now;)") +
         "()";
}

// clc_try_cancel(answer, mbarrier, to all) asks to take over a cluster that has not started. The 16 bytes of the answer
// are paid to the mbarrier, in this block or in each of the `to all` blocks of the cluster. clc_query(answer, question)
// tells whether it succeeded (0), or the place of that cluster's first block along an axis (1 to 3).

using Answer = std::array<uint32_t, 4>;

void model_try_cancel(Machine& machine) {
  for (const int lane : machine.lanes()) {
    machine.require_aligned(machine.pointer(0, lane), sizeof(Answer), "clc_try_cancel");
    Answer answer{};
    if (const auto place = machine.cancel_gang()) {
      answer[0] = 1;
      std::ranges::copy(*place, answer.begin() + 1);
    }
    const int64_t blocks = int_arg(machine, 2);
    for (int32_t rank = blocks == 0 ? -1 : 0; rank < blocks; ++rank) {
      machine.issue_on_mbarrier(lane, machine.pointer(1, lane).in_block(rank), sizeof answer);
      machine.write(lane, machine.pointer(0, lane).in_block(rank), std::as_bytes(std::span(answer)));
    }
  }
}

std::string emit_try_cancel(const Call& applied, CEmitter& out) {
  const std::string answer = shared_address(applied.args[0], out);
  return fmt::format(R"(asm volatile("clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes{})"
                     R"(.b128 [%0], [%1];" :: "r"({}), "r"({}) : "memory"))",
                     immediate(applied, 2) != 0 ? ".multicast::cluster::all" : "", answer,
                     shared_address(applied.args[1], out));
}

void model_query(Machine& machine) {
  for (const int lane : machine.lanes()) {
    Answer answer{};
    machine.read(lane, machine.pointer(0, lane), std::as_writable_bytes(std::span(answer)));
    if (answer[0] > 1) machine.fault("this is no answer of T.clc_try_cancel");
    machine.set_result(lane, Scalar::from_int(DType::UInt32, answer[int_arg(machine, 1) & 3]));
  }
}

// The place is undefined after a failure, so it is not asked for then.
std::string emit_query(const Call& applied, CEmitter& out) {
  const int64_t question = immediate(applied, 1) & 3;
  const std::string gives =
      question == 0 ? "@p mov.u32 %0, 1;"
                    : fmt::format("@p clusterlaunchcontrol.query_cancel.get_first_ctaid::{}.b32.b128 %0, answer;",
                                  "xyz"[question - 1]);
  const std::string body = fmt::format(R"(unsigned result = 0;
  asm volatile("{{ .reg .pred p; .reg .b128 answer; ld.shared.b128 answer, [%1]; "
      "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, answer; {} }}" : "+r"(result) : "r"(place) : "memory");
  return result;)",
                                       gives);
  return fmt::format("{}({})",
                     out.function("unsigned", fmt::format("tl_clc_query_{}", question), "unsigned place", body),
                     shared_address(applied.args[0], out));
}

}  // namespace

std::vector<Intrinsic> grid_intrinsics() {
  using enum ArgUse;
  Op remote_store = narrow_op(effect_op("store_in_block", Effect::Signal, {Writes, Value, Value}, model_remote_store));
  remote_store.result = stores_its_type;
  Op query = narrow_op(effect_op("clc_query", Effect::Memory, {Reads, Value}, model_query));
  query.result = [](std::span<const Expr>) { return DType::UInt32; };
  Op clock = effect_op("read_clock", Effect::Signal, {}, model_clock);
  clock.result = [](std::span<const Expr>) { return DType::UInt32; };
  return {
      {clock, "", emit_clock},
      {with_traits(effect_op("clc_try_cancel", Effect::Issue, {Writes, Updates, Value}, model_try_cancel),
                   {Trait::AsyncProxy, Trait::HandsOver}),
       "launch control", emit_try_cancel},
      {query, "launch control", emit_query},
      {with_traits(effect_op("cluster_arrive", Effect::Signal, {Value}, model_cluster_arrive), {Trait::HandsOver}),
       "cluster", emit_cluster_arrive},
      {effect_op("cluster_wait", Effect::Signal, {}, model_cluster_wait), "cluster",
       [](const Call&, CEmitter&) { return instruction("barrier.cluster.wait"); }},
      {effect_op("cluster_sync", Effect::Barrier, {}, model_sync), "cluster",
       [](const Call&, CEmitter&) { return instruction("barrier.cluster.arrive; barrier.cluster.wait"); }},
      {effect_op("fence_cluster", Effect::Signal, {}, model_nothing), "cluster",
       [](const Call&, CEmitter&) { return instruction("fence.acq_rel.cluster"); }},
      {remote_store, "cluster", emit_remote_store},
      {effect_op("grid_barrier", Effect::Barrier, {}, model_sync), "cooperative",
       [](const Call&, CEmitter& out) { return out.function("void", "tl_sync_grid", "", kGridBarrier) + "()"; }},
      // The interpreter runs launches one after the other, so these two have nothing to do there.
      {effect_op("pdl_trigger", Effect::Signal, {}, model_nothing), "cluster",
       [](const Call&, CEmitter&) { return instruction("griddepcontrol.launch_dependents"); }},
      {effect_op("pdl_sync", Effect::Signal, {}, model_nothing), "cluster",
       [](const Call&, CEmitter&) { return instruction("griddepcontrol.wait"); }},
  };
}

}  // namespace tilec::cuda
