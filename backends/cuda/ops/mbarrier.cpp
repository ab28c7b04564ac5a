#include "backends/cuda/ops/intrinsics.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

// An mbarrier is a uint64 in shared memory; each op takes its address first.

void model_init(Machine& machine) {
  for (const int lane : machine.lanes())
    machine.mbarrier_init(lane, machine.pointer(0, lane), machine.value(1, lane).as_int());
}

void model_expect(Machine& machine) {
  for (const int lane : machine.lanes())
    machine.mbarrier_expect(lane, machine.pointer(0, lane), machine.value(1, lane).as_int());
}

void model_arrive(Machine& machine) {
  for (const int lane : machine.lanes()) machine.mbarrier_arrive(lane, machine.pointer(0, lane));
}

void model_remote_arrive(Machine& machine) {
  for (const int lane : machine.lanes()) {
    const int64_t rank = machine.value(1, lane).as_int();
    if (rank < 0) machine.fault(fmt::format("there is no block of rank {}", rank));
    machine.mbarrier_arrive(lane, machine.pointer(0, lane).in_block(static_cast<int32_t>(rank)));
  }
}

void model_remote_expect(Machine& machine) {
  for (const int lane : machine.lanes())
    machine.mbarrier_expect(lane, machine.pointer(0, lane).in_block(0), machine.value(1, lane).as_int());
}

void model_wait(Machine& machine) {
  for (const int lane : machine.lanes())
    machine.mbarrier_wait(lane, machine.pointer(0, lane), machine.value(1, lane).as_int());
}

void model_proxy_fence(Machine& machine) {
  for (const int lane : machine.lanes()) machine.fence_proxy(lane);
}

void model_register_limit(Machine& machine) { machine.require_whole_warp("setmaxnreg"); }

/// A helper named after the op, whose instruction takes the barrier as %0 and the op's other argument, if any, as %1.
std::string on_barrier(const Call& applied, CEmitter& out, std::string_view instruction) {
  const bool has_value = applied.args.size() > 1;
  const std::string body = fmt::format(R"(asm volatile("{}" :: "r"(barrier){} : "memory");)", instruction,
                                       has_value ? R"(, "r"(value))" : "");
  const std::string name = device_function(out, "void", "tl_" + applied.op->name,
                                           has_value ? "unsigned barrier, unsigned value" : "unsigned barrier", body);
  const std::string barrier = shared_address(applied.args[0], out);
  return fmt::format("{}({}{})", name, barrier, has_value ? ", " + out.expr(applied.args[1]) : "");
}

std::string emit_init(const Call& applied, CEmitter& out) {
  return on_barrier(applied, out, "mbarrier.init.shared::cta.b64 [%0], %1;");
}

std::string emit_expect(const Call& applied, CEmitter& out) {
  return on_barrier(applied, out, "mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%0], %1;");
}

std::string emit_arrive(const Call& applied, CEmitter& out) {
  return on_barrier(applied, out, "mbarrier.arrive.shared::cta.b64 _, [%0];");
}

std::string emit_remote_arrive(const Call& applied, CEmitter& out) {
  return on_barrier(
      applied, out,
      "{ .reg .b32 peer; mapa.shared::cluster.u32 peer, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [peer]; }");
}

std::string emit_remote_expect(const Call& applied, CEmitter& out) {
  return on_barrier(applied, out,
                    "{ .reg .b32 peer; mapa.shared::cluster.u32 peer, %0, 0; "
                    "mbarrier.expect_tx.relaxed.cluster.shared::cluster.b64 [peer], %1; }");
}

std::string emit_init_fence(const Call& /*applied*/, CEmitter& /*out*/) {
  return R"(asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"))";
}

std::string emit_wait(const Call& applied, CEmitter& out) {
  return on_barrier(
      applied, out,
      "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }");
}

std::string emit_proxy_fence(const Call& /*applied*/, CEmitter& /*out*/) {
  return R"(asm volatile("fence.proxy.async.shared::cta;" ::: "memory"))";
}

// fence_proxy_global() does for global memory what fence_proxy_async does for shared memory.
std::string emit_global_proxy_fence(const Call& /*applied*/, CEmitter& /*out*/) {
  return R"(asm volatile("fence.proxy.async.global;" ::: "memory"))";
}

std::string emit_register_limit(const Call& applied, CEmitter& /*out*/) {
  return fmt::format(R"(asm volatile("setmaxnreg.{}.sync.aligned.u32 {};"))",
                     immediate(applied, 1) != 0 ? "inc" : "dec", immediate(applied, 0));
}

}  // namespace

std::vector<Intrinsic> mbarrier_intrinsics() {
  using enum ArgUse;
  std::vector<Intrinsic> family = {
      {with_traits(effect_op("mbarrier_init", Effect::Signal, {Updates, Value}, model_init), {Trait::SetsUpMbarrier}),
       "tma", emit_init},
      {effect_op("mbarrier_expect_tx", Effect::Signal, {Updates, Value}, model_expect), "tma", emit_expect},
      {with_traits(effect_op("mbarrier_arrive", Effect::Signal, {Updates}, model_arrive), {Trait::HandsOver}), "tma",
       emit_arrive},
      {with_traits(effect_op("mbarrier_wait_parity", Effect::Signal, {Updates, Value}, model_wait),
                   {Trait::AwaitsMbarrier}),
       "tma", emit_wait},
  };
  for (Intrinsic& intrinsic : family) intrinsic.op.dialect = "common";
  family.push_back(
      {with_traits(effect_op("fence_proxy_async", Effect::Signal, {}, model_proxy_fence), {Trait::FencesProxy}), "tma",
       emit_proxy_fence});
  family.push_back(
      {effect_op("fence_proxy_global", Effect::Signal, {}, model_nothing), "tma", emit_global_proxy_fence});
  family.push_back({with_traits(effect_op("set_max_nreg", Effect::Signal, {Value, Value}, model_register_limit),
                                {Trait::SetsRegisters}),
                    "setmaxnreg", emit_register_limit});
  family.push_back(
      {with_traits(effect_op("mbarrier_arrive_in_block", Effect::Signal, {Updates, Value}, model_remote_arrive),
                   {Trait::HandsOver}),
       "cluster", emit_remote_arrive});
  family.push_back(
      {effect_op("ptx_fence_barrier_init", Effect::Signal, {}, model_nothing), "cluster", emit_init_fence});
  family.push_back(
      {effect_op("mbarrier_expect_tx_in_first_block", Effect::Signal, {Updates, Value}, model_remote_expect), "cluster",
       emit_remote_expect});
  return family;
}

}  // namespace tilec::cuda
