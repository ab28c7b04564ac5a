#include <algorithm>

#include "src/ir/arithmetic.h"
#include "src/ir/common_ops.h"
#include "src/support/errors.h"
#include "tilec/ir/machine.h"

namespace tilec {
namespace {

int64_t uniform_int(const Machine& machine, int arg) { return machine.value(arg, machine.lanes().front()).as_int(); }

/// A barrier whose optional number and thread count start at argument `First`.
template <int First>
void model_barrier(Machine& machine) {
  const int64_t id = machine.arg_count() > First ? uniform_int(machine, First) : 0;
  const int64_t count = machine.arg_count() > First + 1 ? uniform_int(machine, First + 1) : 0;
  machine.barrier(id, count, /*wait=*/true);
}

void model_barrier_arrival(Machine& machine) {
  machine.barrier(uniform_int(machine, 0), uniform_int(machine, 1), /*wait=*/false);
}

void model_sync_warp(Machine& machine) { machine.sync_warp(); }

// Each gives the position that a lane at `position` of a segment reads; one outside the segment keeps its own value.
int64_t indexed(int64_t /*position*/, int64_t n, int64_t width) { return n & (width - 1); }
int64_t butterfly(int64_t position, int64_t n, int64_t /*width*/) { return position ^ n; }
int64_t below(int64_t position, int64_t n, int64_t /*width*/) { return position - n; }
int64_t above(int64_t position, int64_t n, int64_t /*width*/) { return position + n; }

template <int64_t (*Source)(int64_t, int64_t, int64_t)>
void model_shuffle(Machine& machine) {
  for (const int lane : machine.lanes()) {
    const int64_t width = machine.value(2, lane).as_int();
    if (width < 1 || width > machine.warp_size() || (width & (width - 1)) != 0) {
      machine.fault(fmt::format("a shuffle's width must be a power of two within the warp, not {}", width));
    }
    const int64_t position = Source(lane % width, machine.value(1, lane).as_int(), width);
    const int from = position >= 0 && position < width ? static_cast<int>(lane - lane % width + position) : lane;
    if (!std::ranges::binary_search(machine.lanes(), from)) {
      machine.fault(fmt::format("lane {} shuffles from lane {}, which does not reach this line", lane, from));
    }
    machine.forward_result(lane, 0, from);
  }
}

/// shfl_*(value, n, width[, mask])
Op shuffle(const char* name, void (*model)(Machine&)) {
  return {.name = name,
          .effect = Effect::Convergent,
          .args = {ArgUse::Value, ArgUse::Value, ArgUse::Value},
          .variadic = true,
          .result = returns_first_type,
          .model = model,
          .traits = {Trait::Shuffles}};
}

void model_vector_move(Machine& machine) {
  const int64_t bytes = uniform_int(machine, 2) * bytes_of(machine.element_type(0));
  for (const int lane : machine.lanes()) {
    machine.require_aligned(machine.pointer(0, lane), bytes, "a wide store");
    machine.require_aligned(machine.pointer(1, lane), bytes, "a wide load");
    machine.move(lane, machine.pointer(0, lane), lane, machine.pointer(1, lane), bytes);
  }
}

void model_vector_atomic_add(Machine& machine) {
  const DType dtype = machine.element_type(0);
  const int64_t element = bytes_of(dtype);
  const int64_t bytes = uniform_int(machine, 2) * element;
  for (const int lane : machine.lanes()) {
    machine.require_aligned(machine.pointer(0, lane), bytes, "a wide atomic");
    for (int64_t offset = 0; offset < bytes; offset += element) {
      Scalar addend{dtype, 0};
      machine.read(lane, machine.pointer(1, lane) + offset,
                   std::as_writable_bytes(std::span(&addend.bits, 1)).first(element));
      const Pointer place = machine.pointer(0, lane) + offset;
      const Scalar old = machine.atomic_read(lane, place, /*acquires=*/false);
      machine.atomic_write(lane, place, apply(BinaryOp::Add, old, addend), /*releases=*/false);
    }
  }
}

std::string show(Scalar value) {
  if (is_float(value.dtype)) return fmt::format("{:f}", value.as_double());
  return is_signed_int(value.dtype) ? fmt::format("{}", value.as_int()) : fmt::format("{}", value.bits);
}

void model_print(Machine& machine) {
  for (const int lane : machine.lanes()) {
    std::string line;
    std::string_view rest = machine.text(0);
    for (int arg = 1; arg < machine.arg_count(); ++arg) {
      const size_t hole = std::min(rest.find("{}"), rest.size());
      line += std::string(rest.substr(0, hole)) + show(machine.value(arg, lane));
      rest.remove_prefix(std::min(hole + 2, rest.size()));
    }
    machine.print(line + std::string(rest));
  }
}

Op statement(const char* name, Effect effect, std::vector<ArgUse> args, bool variadic, void (*model)(Machine&)) {
  return {.name = name,
          .effect = effect,
          .args = std::move(args),
          .variadic = variadic,
          .result = returns_void,
          .model = model};
}

}  // namespace

std::vector<Op> thread_ops() {
  using enum ArgUse;
  Op vector_move = with_traits(
      statement("vector_move", Effect::Memory, {Writes, Reads, Value}, false, model_vector_move), {Trait::MovesRun});
  vector_move.is_narrow = true;
  return {
      // tvm_storage_sync(scope[, id, count]) is the barrier that the compiler adds; sync_threads([id[, count]]) the
      // user's.
      with_traits(statement("tvm_storage_sync", Effect::Barrier, {Value}, true, model_barrier<1>), {Trait::MeetsBlock}),
      with_traits(statement("sync_threads", Effect::Barrier, {}, true, model_barrier<0>), {Trait::MeetsBlock}),
      // named_barrier_arrive(id, count) counts at a barrier that others wait at, and goes on.
      with_traits(statement("named_barrier_arrive", Effect::Signal, {Value, Value}, false, model_barrier_arrival),
                  {Trait::NumbersBarrier, Trait::HandsOver}),
      // sync_warp([mask])
      with_traits(statement("sync_warp", Effect::Signal, {}, true, model_sync_warp),
                  {Trait::MeetsWarp, Trait::HandsOver}),
      shuffle("shfl_sync", model_shuffle<indexed>),
      shuffle("shfl_xor", model_shuffle<butterfly>),
      shuffle("shfl_up", model_shuffle<below>),
      shuffle("shfl_down", model_shuffle<above>),
      // vector_move(dst, src, count) moves adjacent elements of one type at once; both sides are aligned to the whole.
      vector_move,
      // vector_atomic_add(dst, src, count) is a relaxed atomic sum on each of those elements of a global buffer.
      with_traits(
          statement("vector_atomic_add", Effect::Memory, {Updates, Reads, Value}, false, model_vector_atomic_add),
          {Trait::MovesRun, Trait::AddsAtomically}),
      // last_user_of(shared) does nothing. It promises that the roles before this one in the text have finished with
      // the buffer by the time of this role's last access to it, so that its memory can then serve for another.
      with_traits(statement("last_user_of", Effect::Memory, {Reads}, false, [](Machine&) {}), {Trait::TakesOver}),
      // pipeline_step(counter, order, stage) does nothing. It says where the user wants the statements up to the next
      // one, in the loop of that variable.
      statement("pipeline_step", Effect::Memory, {Value, Value, Value}, false, [](Machine&) {}),
      // print_line(text, values...) prints one line for each thread, with the values in place of each "{}".
      statement("print_line", Effect::Memory, {Value}, true, model_print),
      // pointer_at(address, dtype="handle") is the storage of a tensor that is no parameter.
      {.name = "pointer_at", .effect = Effect::Opaque, .args = {Value}},
      // call_extern(name, args..., dtype=) calls a function of the kernel's prelude.
      {.name = "call_extern", .effect = Effect::Opaque, .args = {Value}, .variadic = true, .traits = {Trait::Foreign}},
  };
}

}  // namespace tilec
