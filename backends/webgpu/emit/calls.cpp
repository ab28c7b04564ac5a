#include "backends/webgpu/emit/expressions.h"
#include "backends/webgpu/ops.h"
#include "src/ir/shuffles.h"
#include "src/support/errors.h"
#include "tilec/ir/operators.h"

namespace tilec::webgpu {
namespace {

/// WGSL's own functions that serve as they are, and those that do under fast math.
constexpr std::string_view kBuiltIn[] = {"exp", "exp2", "floor", "ceil", "trunc", "round", "fma", "abs"};
constexpr std::string_view kQuick[] = {"log", "log2", "sqrt"};
/// Those of backends/webgpu/library.
constexpr std::string_view kOwn[] = {"log",  "log2",  "log10", "log1p",    "sqrt",    "tanh",       "sin",
                                     "cos",  "tan",   "atan",  "atan2",    "erf",     "round_away", "pow",
                                     "fmod", "isnan", "isinf", "isfinite", "copysign"};

bool is_among(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::count(names, name) > 0;
}

}  // namespace

std::string Expressions::call_text(const std::string& function, const Exprs& args) {
  std::string text = function;
  for (const Expr& arg : args) text += (&arg == args.data() ? "(" : ", ") + print(arg);
  return text + ")";
}

std::string Expressions::routine_function(const Routine& routine) {
  return code_.function(routine.name, routine.parameters, type_of(routine.result.dtype()), [&] {
    in_routine_ = true;
    for (const auto& [value, var] : routine.steps) bind(var, print(value));
    code_.line(fmt::format("return {};", print(routine.result)));
    in_routine_ = false;
  });
}

std::string Expressions::print_bit_count(const Call& applied) {
  const DType dtype = applied.dtype;
  const std::string value = print(applied.args[0]);
  if (bits_of(dtype) == 64) return fmt::format("vec2<u32>(tl_long_{}({}), 0u)", applied.op->name, value);
  const std::string bits = to_words(dtype, value, code_)[0].as(DType::UInt32);
  if (applied.op->name == "popcount") return fmt::format("{}(countOneBits({}))", type_of(dtype), bits);
  return fmt::format("{}(countLeadingZeros({}))", type_of(dtype), bits);
}

std::string Expressions::print_shuffle(const Call& applied) {
  const bool is_bool = applied.dtype == DType::Bool;
  const std::string value = print(is_bool ? cast(DType::UInt32, applied.args[0]) : applied.args[0]);
  const std::optional<int64_t> mask = butterfly_mask(applied);
  const std::string moved = mask
                                ? fmt::format("subgroupShuffleXor({}, {}u)", value, *mask)
                                : fmt::format("subgroupShuffle({}, u32({}))", value, print(source_lane(applied, lane)));
  return is_bool ? "(" + moved + " != 0u)" : moved;
}

std::string Expressions::print_call(const Call& applied) {
  const std::string& name = applied.op->name;
  const Expr first = applied.args.empty() ? Expr() : applied.args[0];
  if (name == "reinterpret") {
    type_of(applied.dtype);
    return from_words(applied.dtype, to_words(first.dtype(), print(first), code_));
  }
  if (const auto routine = routine_of(applied)) return call_text(routine_function(*routine), applied.args);
  if (name == "popcount" || name == "clz") return print_bit_count(applied);
  if (name == "rsqrt") return call_text("inverseSqrt", applied.args);
  if (is_among(kBuiltIn, name) || (fast_math_ && is_among(kQuick, name))) return call_text(name, applied.args);
  if (is_among(kOwn, name)) return call_text("tl_" + name, applied.args);
  if (applied.op->has(Trait::Shuffles)) return print_shuffle(applied);
  if (name == kUniformOp) return fmt::format("tl_uniform({}, tl_thread)", print(first));
  if (name == "print_line") throw error({}, "a kernel cannot print on WebGPU").help("use --engine ref");
  throw error({}, "T.{} is not supported on WebGPU", name);
}

}  // namespace tilec::webgpu
