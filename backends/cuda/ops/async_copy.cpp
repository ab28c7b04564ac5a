#include <array>

#include "backends/cuda/ops/intrinsics.h"
#include "src/support/errors.h"
#include "tilec/ir/operators.h"

namespace tilec::cuda {
namespace {

constexpr std::string_view kCopyQueue = "cp.async";

// ptx_cp_async(dst, src, bytes[, in_bounds]) starts a copy of 4, 8 or 16 bytes from global to shared memory. Where
// `in_bounds` is false it reads nothing and writes zeros.

void model_cp_async(Machine& machine) {
  const int64_t bytes = int_arg(machine, 2);
  if (bytes != 4 && bytes != 8 && bytes != 16)
    machine.fault(fmt::format("cp.async copies 4, 8 or 16 bytes, not {}", bytes));
  constexpr std::array<std::byte, 16> kZeros{};
  for (const int lane : machine.lanes()) {
    machine.require_aligned(machine.pointer(0, lane), bytes, "cp.async");
    machine.issue_on_queue(lane, kCopyQueue, Machine::Proxy::Generic);
    if (machine.arg_count() > 3 && machine.value(3, lane).bits == 0) {
      machine.write(lane, machine.pointer(0, lane), std::span(kZeros).first(bytes));
    } else {
      machine.require_aligned(machine.pointer(1, lane), bytes, "cp.async");
      machine.move(lane, machine.pointer(0, lane), lane, machine.pointer(1, lane), bytes);
    }
  }
}

std::string emit_cp_async(const Call& applied, CEmitter& out) {
  const int64_t bytes = immediate(applied, 2);
  const std::string instruction =
      fmt::format("cp.async.{}.shared.global [%0], [%1], {}", bytes == 16 ? "cg" : "ca", bytes);
  const std::string dst = shared_address(applied.args[0], out);
  const std::string src = out.expr(applied.args[1]);
  if (applied.args.size() < 4 || constant_of(applied.args[3]) == 1) {
    const std::string body = fmt::format(R"(asm volatile("{};" :: "r"(dst), "l"(src) : "memory");)", instruction);
    return fmt::format(
        "{}({}, {})",
        device_function(out, "void", fmt::format("tl_cp_async_{}", bytes), "unsigned dst, const void* src", body), dst,
        src);
  }
  const std::string body = fmt::format(
      R"(asm volatile("{}, %2;" :: "r"(dst), "l"(src), "r"(in_bounds ? {} : 0) : "memory");)", instruction, bytes);
  const std::string name = device_function(out, "void", fmt::format("tl_cp_async_{}_or_zeros", bytes),
                                           "unsigned dst, const void* src, bool in_bounds", body);
  return fmt::format("{}({}, {}, {})", name, dst, src, out.expr(applied.args[3]));
}

void model_cp_commit(Machine& machine) {
  for (const int lane : machine.lanes()) machine.commit(lane, kCopyQueue);
}

std::string emit_cp_commit(const Call& /*applied*/, CEmitter& /*out*/) {
  return R"(asm volatile("cp.async.commit_group;" ::: "memory"))";
}

void model_cp_wait(Machine& machine) {
  for (const int lane : machine.lanes()) machine.wait_queue(lane, kCopyQueue, int_arg(machine, 0));
}

std::string emit_cp_wait(const Call& applied, CEmitter& /*out*/) {
  return fmt::format(R"(asm volatile("cp.async.wait_group {};" ::: "memory"))", immediate(applied, 0));
}

// cp_async_signal(mbarrier, arrives) makes the mbarrier's phase wait for the thread's copies so far. If it `arrives`,
// that also counts as one of the arrivals.

void model_signal(Machine& machine) {
  for (const int lane : machine.lanes()) {
    machine.signal_queue(lane, kCopyQueue, machine.pointer(0, lane));
    if (int_arg(machine, 1) != 0) machine.mbarrier_arrive(lane, machine.pointer(0, lane));
  }
}

std::string emit_signal(const Call& applied, CEmitter& out) {
  return fmt::format(R"(asm volatile("cp.async.mbarrier.arrive{}.shared::cta.b64 [%0];" :: "r"({}) : "memory"))",
                     immediate(applied, 1) != 0 ? ".noinc" : "", shared_address(applied.args[0], out));
}

}  // namespace

std::vector<Intrinsic> async_copy_intrinsics() {
  using enum ArgUse;
  std::vector<Intrinsic> family = {
      {effect_op("ptx_cp_async", Effect::Issue, {Writes, Reads, Value}, model_cp_async), "cp.async", emit_cp_async},
      {effect_op("ptx_commit_group", Effect::Signal, {}, model_cp_commit), "cp.async", emit_cp_commit},
      {effect_op("ptx_wait_group", Effect::Wait, {Value}, model_cp_wait), "cp.async", emit_cp_wait},
  };
  family[0].op.variadic = true;
  family[0].op.is_narrow = true;
  for (Intrinsic& intrinsic : family) intrinsic.op.dialect = "common";
  family.push_back({with_traits(effect_op("cp_async_signal", Effect::Signal, {Updates, Value}, model_signal),
                                {Trait::SignalsCopies}),
                    "tma", emit_signal});
  return family;
}

}  // namespace tilec::cuda
