// Instructions of single threads and warps: votes, ordered accesses, and arithmetic with a stated accuracy.

#include <array>
#include <cfenv>
#include <cmath>

#include "backends/cuda/ops/intrinsics.h"
#include "src/ir/arithmetic.h"
#include "src/support/errors.h"
#include "tilec/ir/operators.h"

namespace tilec::cuda {
namespace {

using Values = std::span<const Scalar>;

DType returns_lane_mask(std::span<const Expr> /*args*/) { return DType::UInt32; }

/// Gives each lane the lanes of its mask, the last argument, for which `counts(its own value, theirs)`.
template <class Counts>
void vote(Machine& machine, Counts counts) {
  for (const int lane : machine.lanes()) {
    const uint64_t mask = machine.value(1, lane).bits;
    if ((mask >> lane & 1) == 0) machine.fault(fmt::format("lane {} votes, but is not in its own mask", lane));
    uint64_t result = 0;
    for (int other = 0; other < machine.warp_size(); ++other) {
      if ((mask >> other & 1) == 0) continue;
      if (!std::ranges::binary_search(machine.lanes(), other))
        machine.fault(fmt::format("lane {} is in the mask of this vote, but does not reach this line", other));
      if (counts(machine.value(0, lane).bits, machine.value(0, other).bits)) result |= uint64_t{1} << other;
    }
    machine.set_result(lane, {DType::UInt32, result});
  }
}

void model_ballot(Machine& machine) {
  vote(machine, [](uint64_t /*own*/, uint64_t other) { return other != 0; });
}
void model_match(Machine& machine) { vote(machine, std::equal_to()); }

void model_active_mask(Machine& machine) {
  uint64_t active = 0;
  for (const int lane : machine.lanes()) active |= uint64_t{1} << lane;
  for (const int lane : machine.lanes()) machine.set_result(lane, {DType::UInt32, active});
}

std::string emit_vote(const Call& applied, CEmitter& out) {
  if (applied.args.empty()) return "__activemask()";
  const std::string mask = out.expr(applied.args[1]);
  return fmt::format("__{}_sync({}, {})", applied.op->name == "warp_ballot" ? "ballot" : "match_any", mask,
                     out.expr(applied.args[0]));
}

Intrinsic vote_op(const char* name, size_t arguments, void (*model)(Machine&)) {
  Op op = effect_op(name, Effect::Convergent, std::vector(arguments, ArgUse::Value), model);
  op.result = returns_lane_mask;
  return {op, "", emit_vote};
}

// warp_redux(value, combiner) combines a 32-bit integer over all the lanes of a warp.

constexpr std::array kReduxNames{"add", "max", "min", "and", "or", "xor"};

DType returns_combined(std::span<const Expr> args) {
  const int64_t combiner = constant_of(args[1]).value_or(-1);
  if (!is_int(args[0].dtype()) || bits_of(args[0].dtype()) != 32 || combiner < 0 || combiner >= std::ssize(kReduxNames))
    throw error({}, "needs an integer of 32 bits, and a constant from 0 to 5");
  return args[0].dtype();
}

void model_redux(Machine& machine) {
  machine.require_whole_warp("redux.sync");
  const BinaryOp op = binary_op_of(static_cast<Combiner>(int_arg(machine, 1)));
  Scalar total = machine.value(0, 0);
  for (const int lane : machine.lanes().subspan(1)) total = apply(op, total, machine.value(0, lane));
  for (const int lane : machine.lanes()) machine.set_result(lane, total);
}

std::string emit_redux(const Call& applied, CEmitter& out) {
  const int64_t combiner = immediate(applied, 1);
  const std::string kind = static_cast<Combiner>(combiner) >= Combiner::BitAnd ? "b32" : ptx_type(applied.dtype);
  const std::string body = fmt::format(R"(asm volatile("redux.sync.{}.{} %0, %0, 0xffffffff;" : "+r"(value));
  return value;)",
                                       kReduxNames[combiner], kind);
  const std::string type = out.type_name(applied.dtype);
  const std::string name = fmt::format("tl_redux_{}_{}", kReduxNames[combiner], name_of(applied.dtype));
  return fmt::format("{}({})", out.function(type, name, type + " value", body), out.expr(applied.args[0]));
}

// load_ordered(place, strength) and store_ordered(place, value, strength) are indivisible. Strength 0 is relaxed, 1
// acquires or releases, and 2 is sequentially consistent.

DType returns_element(std::span<const Expr> args) { return args[0].as<Address>()->buffer->dtype; }

void model_load(Machine& machine) {
  for (const int lane : machine.lanes())
    machine.set_result(lane, machine.atomic_read(lane, machine.pointer(0, lane), int_arg(machine, 1) > 0));
}

void model_store(Machine& machine) {
  for (const int lane : machine.lanes()) {
    machine.atomic_write(lane, machine.pointer(0, lane), machine.value(1, lane).cast(machine.element_type(0)),
                         int_arg(machine, 2) > 0);
  }
}

/// A volatile access is a relaxed one, and fences on the proper sides give the stronger orders.
std::string emit_ordered(const Call& applied, CEmitter& out) {
  const bool loads = applied.args.size() == 2;
  const int64_t strength = immediate(applied, applied.args.size() - 1);
  const DType dtype = element_type(applied, 0);
  const std::string type = out.type_name(dtype);
  const auto fence = [](const char* kind) {
    return fmt::format("asm volatile(\"fence.{}.gpu;\" ::: \"memory\");\n  ", kind);
  };
  const std::string before = strength == 2 ? fence("sc") : strength == 1 && !loads ? fence("acq_rel") : "";
  const std::string name = fmt::format("tl_{}_{}_{}", applied.op->name, name_of(dtype), strength);
  const std::string place = out.expr(applied.args[0]);
  if (loads) {
    const std::string body = fmt::format("{}const {} value = *place;\n  {}return value;", before, type,
                                         strength > 0 ? fence("acq_rel") : "");
    return fmt::format("{}({})", out.function(type, name, "const volatile " + type + "* place", body), place);
  }
  out.function("void", name, fmt::format("volatile {0}* place, {0} value", type), before + "*place = value;");
  return fmt::format("{}({}, {})", name, place, out.expr(cast(dtype, applied.args[1])));
}

// dot_bytes(a, b, c) is c plus the products of the four int8 at each address.

void model_dot(Machine& machine) {
  for (const int lane : machine.lanes()) {
    std::array<std::array<int8_t, 4>, 2> bytes{};
    for (const int arg : {0, 1}) {
      machine.require_aligned(machine.pointer(arg, lane), 4, "dp4a");
      machine.read(lane, machine.pointer(arg, lane), std::as_writable_bytes(std::span(bytes[arg])));
    }
    int64_t sum = machine.value(2, lane).as_int();
    for (size_t n = 0; n < 4; ++n) sum += bytes[0][n] * bytes[1][n];
    machine.set_result(lane, Scalar::from_int(DType::Int32, sum));
  }
}

std::string emit_dot(const Call& applied, CEmitter& out) {
  const std::string name =
      out.function("int", "tl_dp4a", "const void* a, const void* b, int sum",
                   R"(asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(*(const int*)a), "r"(*(const int*)b));
  return sum;)");
  return fmt::format(
      "{}({})", name,
      comma_separated({out.expr(applied.args[0]), out.expr(applied.args[1]), out.expr(applied.args[2])}));
}

// rounded_*(operands..., mode) round to nearest, toward zero, up or down, for the modes 0 to 3.

enum class Rounded : uint8_t { Add, Mul, Div, Fma, Sqrt };

DType returns_wide_float(std::span<const Expr> args) {
  const DType dtype = args[0].dtype();
  if (dtype != DType::Float32 && dtype != DType::Float64)
    throw error({}, "needs float32 or float64, not {}", name_of(dtype));
  return dtype;
}

DType returns_float32(std::span<const Expr> args) {
  if (args[0].dtype() != DType::Float32) throw error({}, "needs float32, not {}", name_of(args[0].dtype()));
  return DType::Float32;
}

/// The volatile accesses keep the arithmetic between the two changes of mode.
template <class Real>
Real compute_rounded(Rounded op, Values args) {
  constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD};
  volatile Real x[3] = {};
  for (size_t n = 0; n + 1 < args.size(); ++n) x[n] = static_cast<Real>(args[n].as_double());
  const int usual = std::fegetround();
  std::fesetround(kModes[args.back().bits & 3]);
  volatile Real result = 0;
  switch (op) {
    case Rounded::Add: result = x[0] + x[1]; break;
    case Rounded::Mul: result = x[0] * x[1]; break;
    case Rounded::Div: result = x[0] / x[1]; break;
    case Rounded::Fma: result = std::fma(x[0], x[1], x[2]); break;
    case Rounded::Sqrt: result = std::sqrt(x[0]); break;
  }
  std::fesetround(usual);
  return result;
}

std::string emit_rounded(const Call& applied, CEmitter& out) {
  constexpr const char* kModes[] = {"rn", "rz", "ru", "rd"};
  const std::string operation = applied.op->name.substr(applied.op->name.find('_') + 1);
  const bool is_single = applied.dtype == DType::Float32;
  const std::string name = operation == "fma" ? (is_single ? "fmaf" : "fma") : (is_single ? "f" : "d") + operation;
  std::vector<std::string> operands;
  for (size_t n = 0; n + 1 < applied.args.size(); ++n) operands.push_back(out.expr(applied.args[n]));
  return fmt::format("__{}_{}({})", name, kModes[immediate(applied, operands.size()) & 3], comma_separated(operands));
}

template <Rounded kOp>
Intrinsic rounded_op(const char* name, size_t operands) {
  const auto evaluate = [](DType dtype, Values args) {
    return Scalar::from_double(
        dtype, dtype == DType::Float32 ? compute_rounded<float>(kOp, args) : compute_rounded<double>(kOp, args));
  };
  return {{.name = name,
           .dialect = "cuda",
           .args = std::vector(operands + 1, ArgUse::Value),
           .result = returns_wide_float,
           .evaluate = evaluate},
          "",
          emit_rounded};
}

double reciprocal_sqrt(double x) { return 1 / std::sqrt(x); }
double power_of_ten(double x) { return std::pow(10, x); }

std::string emit_float_function(const Call& applied, CEmitter& out) {
  const std::string& name = applied.op->name;
  return fmt::format("__{}({})", name == "rounded_rsqrt" ? "frsqrt_rn" : name.substr(name.find('_') + 1) + "f",
                     out.expr(applied.args[0]));
}

/// The model of an approximation is the function itself.
template <double (*Function)(double)>
Intrinsic float_function(const char* name) {
  const auto evaluate = [](DType dtype, Values args) {
    return Scalar::from_double(dtype, Function(args[0].as_double()));
  };
  return {{.name = name, .dialect = "cuda", .args = {ArgUse::Value}, .result = returns_float32, .evaluate = evaluate},
          "",
          emit_float_function};
}

}  // namespace

std::vector<Intrinsic> thread_intrinsics() {
  using enum ArgUse;
  Op load = narrow_op(effect_op("load_ordered", Effect::Signal, {Reads, Value}, model_load));
  load.result = returns_element;
  Op dot = narrow_op(effect_op("dot_bytes", Effect::Memory, {Reads, Reads, Value}, model_dot));
  dot.result = [](std::span<const Expr>) { return DType::Int32; };
  Op redux = effect_op("warp_redux", Effect::Convergent, {Value, Value}, model_redux);
  redux.result = returns_combined;
  Intrinsic active_mask = vote_op("activemask", 0, model_active_mask);
  active_mask.op.dialect = "common";
  return {
      vote_op("warp_ballot", 2, model_ballot),
      vote_op("warp_match", 2, model_match),
      active_mask,
      {redux, "redux", emit_redux},
      {load, "", emit_ordered},
      {narrow_op(effect_op("store_ordered", Effect::Signal, {Writes, Value, Value}, model_store)), "", emit_ordered},
      {dot, "", emit_dot},
      rounded_op<Rounded::Add>("rounded_add", 2),
      rounded_op<Rounded::Mul>("rounded_mul", 2),
      rounded_op<Rounded::Div>("rounded_div", 2),
      rounded_op<Rounded::Fma>("rounded_fma", 3),
      rounded_op<Rounded::Sqrt>("rounded_sqrt", 1),
      float_function<reciprocal_sqrt>("rounded_rsqrt"),
      float_function<::exp>("approximate_exp"),
      float_function<power_of_ten>("approximate_exp10"),
      float_function<::log>("approximate_log"),
      float_function<::log2>("approximate_log2"),
      float_function<::log10>("approximate_log10"),
      float_function<::sin>("approximate_sin"),
      float_function<::cos>("approximate_cos"),
      float_function<::tan>("approximate_tan")};
}

}  // namespace tilec::cuda
