#include "backends/rocm/ops/intrinsics.h"

#include <array>

#include "backends/common/matrix_model.h"
#include "src/support/errors.h"

namespace tilec::rocm {
namespace {

// ds_read_tr16_b64(place) and ds_read_tr8_b64(place): each lane names 8 bytes. Those of 16 lanes, in order, are rows
// of 16 elements, and lane i of the 16 gets column i as a uint64.

DType check_transposing_read(std::span<const Expr> args) {
  if (!is_shared(buffer_in(args[0])->scope))
    throw error({}, "reads shared memory, which '{}' is not", buffer_in(args[0])->name);
  return DType::UInt64;
}

template <int ElementBytes>
void model_transposing_read(Machine& machine) {
  constexpr int kPerLane = 8 / ElementBytes;
  require_warp_of(machine, 64, "a transposing read");
  for (const int lane : machine.lanes()) {
    machine.require_aligned(machine.pointer(0, lane), 8, "a transposing read");
    uint64_t column = 0;
    for (int row = 0; row < kPerLane; ++row) {
      const int element = row * 16 + lane % 16;
      const Pointer place =
          machine.pointer(0, lane - lane % 16 + element / kPerLane) + element % kPerLane * ElementBytes;
      machine.read(lane, place,
                   std::as_writable_bytes(std::span(&column, 1)).subspan(row * ElementBytes, ElementBytes));
    }
    machine.set_result(lane, {DType::UInt64, column});
  }
}

template <int ElementBytes>
std::string emit_transposing_read(const Call& applied, PortableEmitter& out) {
  const std::string type = ElementBytes == 2 ? vector_type("short", 4, out) : vector_type("int", 2, out);
  const std::string body = fmt::format(
      "const {0} column = __builtin_amdgcn_{1}_{2}((__attribute__((address_space(3))) {0}*)place);\n"
      "  return __builtin_bit_cast(unsigned long long, column);",
      type, applied.op->name, ElementBytes == 2 ? "v4i16" : "v2i32");
  const std::string name = out.function("unsigned long long", "tl_" + applied.op->name, "void* place", body);
  return fmt::format("{}({})", name, out.expr(applied.args[0]));
}

// load_to_shared(dst, src, in_bounds) starts a copy of 16 bytes for each lane of a whole wave, from global memory to
// places in shared memory that follow each other. A lane that is not `in_bounds` reads nothing and writes zeros.
// wait_for_loads() completes all of the wave's.

constexpr std::string_view kQueue = "load_to_shared";
constexpr int kLoadBytes = 16;

DType check_load(std::span<const Expr> args) {
  if (!is_shared(buffer_in(args[0])->scope) || buffer_in(args[1])->scope != Scope::Global ||
      args[2].dtype() != DType::Bool)
    throw error({}, "takes a place in shared memory, one in global memory and a bool");
  return DType::Void;
}

void model_load(Machine& machine) {
  require_warp_of(machine, 64, "a load to shared memory");
  machine.require_aligned(machine.pointer(0, 0), kLoadBytes, "a load to shared memory");
  for (const int lane : machine.lanes()) {
    const Pointer place = machine.pointer(0, lane);
    if (place.offset != machine.pointer(0, 0).offset + int64_t{lane} * kLoadBytes)
      machine.fault("the lanes of a load to shared memory must write places that follow each other");
    machine.issue_on_queue(lane, kQueue, Machine::Proxy::Generic);
    if (machine.value(2, lane).bits == 0) {
      machine.write(lane, place, std::array<std::byte, kLoadBytes>{});
    } else {
      machine.require_aligned(machine.pointer(1, lane), kLoadBytes, "a load to shared memory");
      machine.move(lane, place, lane, machine.pointer(1, lane), kLoadBytes);
    }
  }
}

/// After Clang's own built-in, every read of shared memory would wait for the load. The s_nop follows the write of m0.
std::string emit_load(const Call& applied, PortableEmitter& out) {
  const std::string body = fmt::format(
      R"(const int first = __builtin_amdgcn_readfirstlane((int)(unsigned long)dst);
  if (in_bounds) {{
    __asm__("s_nop 0\n\tglobal_load_lds_dwordx4 %0, off" : : "v"(src), "{{m0}}"(first) : "memory");
  }} else {{
    *({}*)dst = 0;
  }})",
      vector_type("int", 4, out));
  const std::string name =
      out.function("void", "tl_load_to_shared", "void* dst, const void* src, bool in_bounds", body);
  return fmt::format(
      "{}({})", name,
      comma_separated({out.expr(applied.args[0]), out.expr(applied.args[1]), out.expr(applied.args[2])}));
}

void model_wait(Machine& machine) {
  for (const int lane : machine.lanes()) {
    machine.commit(lane, kQueue);
    machine.wait_queue(lane, kQueue, 0);
  }
}

std::string emit_wait(const Call& /*applied*/, PortableEmitter& out) {
  return out.function("void", "tl_wait_for_loads", "", "__builtin_amdgcn_s_waitcnt(0x0f70);  // vmcnt(0)") + "()";
}

// wave_ballot(predicate) has a bit for each lane of the wave that gets there with a true one.

DType check_ballot(std::span<const Expr> args) {
  if (args[0].dtype() != DType::Bool) throw error({}, "takes a bool");
  return DType::UInt64;
}

void model_ballot(Machine& machine) {
  uint64_t votes = 0;
  for (const int lane : machine.lanes()) votes |= machine.value(0, lane).bits << lane;
  for (const int lane : machine.lanes()) machine.set_result(lane, {DType::UInt64, votes});
}

std::string emit_ballot(const Call& applied, PortableEmitter& out) {
  return fmt::format("(unsigned long long)__builtin_amdgcn_ballot_w{}({})", out.target().warp_size,
                     out.expr(applied.args[0]));
}

// meet_at_counter(counters, id, count, waits) is barrier `id` for `count` threads. Its word of `counters` starts as 0,
// and has the arrivals in its low half and the completed meetings in its high one.

void model_meeting(Machine& machine) {
  const auto uniform = [&](int arg) { return machine.value(arg, machine.lanes().front()).as_int(); };
  machine.barrier(uniform(1), uniform(2), uniform(3) != 0);
}

/// The last to arrive takes no branch of its own, since a wave may run the lanes that wait first.
std::string emit_meeting(const Call& applied, PortableEmitter& out) {
  const std::string name = out.function("void", "tl_meet", "unsigned* counters, int id, unsigned count, bool waits",
                                        R"(__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  const unsigned old = __scoped_atomic_fetch_add(counters + id, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
  const unsigned step = (old & 0xffff) + 1 == count ? 0x10000 - count : 0;
  __scoped_atomic_fetch_add(counters + id, step, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
  if (!waits) return;
  while (__scoped_atomic_load_n(counters + id, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP) >> 16 == old >> 16)
    __builtin_amdgcn_s_sleep(1);
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");)");
  std::vector<std::string> arguments;
  for (const Expr& arg : applied.args) arguments.push_back(out.expr(arg));
  return fmt::format("{}({})", name, comma_separated(arguments));
}

template <int ElementBytes>
Intrinsic transposing_read(const char* name) {
  return {make_op(name, Effect::Memory, {ArgUse::Reads}, check_transposing_read, model_transposing_read<ElementBytes>),
          "cdna4", emit_transposing_read<ElementBytes>};
}

std::vector<Intrinsic> wave_intrinsics() {
  using enum ArgUse;
  Op load = make_op("load_to_shared", Effect::Issue, {Writes, Reads, Value}, check_load, model_load);
  load.is_narrow = true;
  return {transposing_read<2>("ds_read_tr16_b64"),
          transposing_read<1>("ds_read_tr8_b64"),
          {load, "cdna4", emit_load},
          {make_op("wait_for_loads", Effect::Wait, {}, returns_void, model_wait), "cdna4", emit_wait},
          {make_op("wave_ballot", Effect::Convergent, {Value}, check_ballot, model_ballot), "wave votes", emit_ballot},
          {make_op("meet_at_counter", Effect::Barrier, {Updates, Value, Value, Value}, returns_void, model_meeting), "",
           emit_meeting}};
}

}  // namespace

Op make_op(const char* name, Effect effect, std::vector<ArgUse> args, DType (*result)(std::span<const Expr>),
           void (*model)(Machine&)) {
  return {.name = name, .dialect = "rocm", .effect = effect, .args = std::move(args), .result = result, .model = model};
}

std::string vector_type(const std::string& element, int64_t count, PortableEmitter& out) {
  if (count == 1) return element;
  const std::string name = fmt::format("tl_{}x{}", element.substr(element.find_first_not_of('_')), count);
  return out.helper(name, fmt::format("typedef {} {} __attribute__((ext_vector_type({})));", element, name, count));
}

const std::vector<Intrinsic>& all_intrinsics() {
  static const std::vector<Intrinsic> all = [] {
    std::vector<Intrinsic> both = matrix_intrinsics();
    std::ranges::move(wave_intrinsics(), std::back_inserter(both));
    return both;
  }();
  return all;
}

}  // namespace tilec::rocm
