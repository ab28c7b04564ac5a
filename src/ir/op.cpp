#include "tilec/ir/op.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "src/ir/common_ops.h"
#include "src/support/errors.h"
#include "tilec/ir/machine.h"
#include "tilec/ir/operators.h"

namespace tilec {
namespace {

struct Registry {
  Registry() {
    for (const auto& family : {math_ops(), thread_ops()}) {
      for (const Op& op : family) ops.emplace(op.name, op);
    }
  }

  std::mutex mutex;
  std::map<std::string, Op, std::less<>> ops;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

void check_arguments(const Op& op, const Exprs& args, const Span& span) {
  if (args.size() < op.args.size() || (args.size() > op.args.size() && !op.variadic)) {
    throw error(span, "T.{} takes {}{} arguments, not {}", op.name, op.variadic ? "at least " : "", op.args.size(),
                args.size());
  }
  for (size_t i = 0; i < args.size(); ++i) {
    if (op.use_of(i) != ArgUse::Value && args[i].as<Address>() == nullptr) {
      throw error(span, "argument {} of T.{} must be an element of a buffer", i + 1, op.name);
    }
  }
}

}  // namespace

const Op& register_op(Op op) {
  const std::scoped_lock lock(registry().mutex);
  const auto [entry, is_new] = registry().ops.try_emplace(std::string(op.name), std::move(op));
  if (!is_new) throw UsageError(fmt::format("an op named '{}' is already registered", entry->first));
  return entry->second;
}

const Op* find_op(std::string_view name) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().ops.find(name);
  return found != registry().ops.end() ? &found->second : nullptr;
}

std::vector<const Op*> all_ops() {
  const std::scoped_lock lock(registry().mutex);
  std::vector<const Op*> ops;
  ops.reserve(registry().ops.size());
  for (const auto& [name, op] : registry().ops) ops.push_back(&op);
  return ops;
}

DType result_type(const Op& op, const Exprs& args, DType dtype, const Span& span) {
  if (op.name == "reinterpret") {
    if (bits_of(dtype) == bits_of(args[0].dtype())) return dtype;
    throw error(span, "cannot reinterpret {} as {}: their sizes differ", name_of(args[0].dtype()), name_of(dtype));
  }
  const auto vector = std::ranges::find_if(args, is_vector, &Expr::dtype);
  if (vector == args.end() && !is_vector(dtype)) {
    try {
      if (op.result != nullptr) dtype = op.result(args);
      if (!is_vector(dtype)) return dtype;
    } catch (const Diagnostic& misuse) {
      throw error(span, "T.{} {}", op.name, misuse.message());
    }
  }
  if (vector == args.end() || op.result == nullptr || (op.effect != Effect::Pure && !op.has(Trait::Shuffles)))
    throw error(span, "T.{} does not work on vectors", op.name).help("choose a lane with T.extract_lane");
  const int count = lane_count(vector->dtype());
  Exprs in_a_lane = args;
  for (Expr& arg : in_a_lane) {
    if (is_vector(arg.dtype())) arg = extract_lane(cast(vector_of(arg.dtype(), count), arg, span), 0);
  }
  return vector_of(result_type(op, in_a_lane, DType::Void, span), count);
}

Expr call(std::string_view op, Exprs args, DType dtype, const Span& span) {
  const Op* found = find_op(op);
  if (found == nullptr) throw error(span, "there is no op named '{}'", op);
  check_arguments(*found, args, span);
  dtype = result_type(*found, args, dtype, span);

  std::vector<Scalar> values;
  for (const Expr& arg : args) {
    if (const auto value = scalar_of(arg)) values.push_back(*value);
  }
  if (found->evaluate != nullptr && !found->has(Trait::Describes) && values.size() == args.size() &&
      !is_vector(dtype)) {
    // A constant does not keep the payload of a NaN, so such a result stays a call.
    const Scalar result = found->evaluate(dtype, values);
    if (Expr folded = constant(result, span); scalar_of(folded) == result) return folded;
  }
  return {Call{dtype, found, std::move(args)}, span};
}

bool Op::has(Trait trait) const { return std::ranges::count(traits, trait) > 0; }

Op with_traits(Op op, std::vector<Trait> traits) {
  op.traits = std::move(traits);
  return op;
}

bool is_call_with(const Object& expr, Trait trait) {
  const auto* applied = expr.as<Call>();
  return applied != nullptr && applied->op->has(trait);
}

const Call* as_call(const Object& expr, std::string_view op) {
  const auto* applied = expr.as<Call>();
  return applied != nullptr && applied->op->name == op ? applied : nullptr;
}

DType returns_void(std::span<const Expr> /*args*/) { return DType::Void; }
DType returns_first_type(std::span<const Expr> args) { return args[0].dtype(); }

void Machine::require_whole_warp(std::string_view op) {
  if (static_cast<int>(lanes().size()) == warp_size()) return;
  fault(fmt::format("{} needs all {} lanes of a warp, but only {} reach it", op, warp_size(), lanes().size()));
}

void Machine::require_aligned(Pointer pointer, int64_t bytes, std::string_view op) {
  if (pointer.offset % bytes == 0) return;
  fault(fmt::format("misaligned access: {} needs a multiple of {} bytes, but the address is at byte {}", op, bytes,
                    pointer.offset));
}

}  // namespace tilec
