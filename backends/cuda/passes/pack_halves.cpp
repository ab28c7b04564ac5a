#include "backends/cuda/passes/cuda_passes.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "src/analysis/scoped_rewriter.h"
#include "src/arith/linear_form.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

/// The op that does the same to 16-bit floats, or nothing.
std::string instruction_for(const Binary& operation, const Target& target) {
  constexpr const char* kVerbs[] = {"add_", "sub_", "mul_"};
  const DType dtype = operation.a.dtype();
  const bool has_type = dtype == DType::Float16 || (dtype == DType::BFloat16 && target.has("bf16x2"));
  if (!has_type || operation.op > BinaryOp::Mul) return {};
  return kVerbs[static_cast<int>(operation.op)] + std::string(name_of(dtype));
}

/// Rewrites the narrow value of lane `var` of a vectorised loop as the bits of lanes `2 * pair` and the next.
class PairPacker {
 public:
  PairPacker(const Var& var, const Expr& pair, const Buffer& written, const Facts& facts, const Target& target)
      : var_(var), pair_(pair), written_(written->data.get()), facts_(facts), target_(target) {}

  /// Null unless all of it can be done in pairs.
  Expr pack(const Expr& value) {
    const std::string type(name_of(value.dtype()));
    const bool is_bytes = bytes_of(value.dtype()) == 1;
    if (is_bytes && value.kind() != NodeKind::Cast) return {};
    if (const auto known = scalar_of(value))
      return make_int(DType::UInt32, static_cast<int64_t>(known->bits * 0x10001));
    if (const auto* read = value.as<Load>()) {
      if (mentions(value, var_) || read->buffer->data.get() == written_) return pair_at(read->buffer, read->indices);
      return cast(DType::UInt32, call("reinterpret", {value}, DType::UInt16)) * make_int(DType::UInt32, 0x10001);
    }
    if (const auto* conversion = value.as<Cast>();
        conversion != nullptr && conversion->value.dtype() == DType::Float32) {
      const auto lane = [&](int half) { return substitute(conversion->value, var_, pair_ * 2 + half); };
      return call("pack_" + type, {lane(0), lane(1)});
    }
    const auto* operation = value.as<Binary>();
    if (operation == nullptr || instruction_for(*operation, target_).empty()) return {};
    const Expr a = pack(operation->a);
    const Expr b = a ? pack(operation->b) : a;
    return b ? call(instruction_for(*operation, target_) + "x2", {a, b}) : b;
  }

  /// A Load of both lanes' elements, if they are neighbouring registers. Otherwise null.
  Expr pair_at(const Buffer& halves, const Exprs& indices) {
    if (halves->scope != Scope::Local || indices.size() != 1 || !halves->strides.empty() || halves->byte_offset != 0)
      return {};
    LinearForm start = LinearForm::of(indices[0]);
    start.add(var_, -1);
    const Expr first = start.to_expr();
    if (mentions(first, var_) || !facts_.proves_multiple(first, 2)) return {};
    const Buffer pairs({.name = halves->name + "_pairs",
                        .data = halves->data,
                        .dtype = bytes_of(halves->dtype) == 1 ? DType::UInt16 : DType::UInt32,
                        .shape = {bytes_of(halves) / bytes_of(halves->dtype) / 2},
                        .scope = Scope::Local});
    views.emplace_back(View{pairs});
    return load(pairs, {floordiv(first, 2) + pair_});
  }

  Stmts views;

 private:
  const Var& var_;
  const Expr& pair_;
  const Node* written_;
  const Facts& facts_;
  const Target& target_;
};

class LoopPacker final : public ScopedRewriter {
 public:
  explicit LoopPacker(const Target& target) : target_(target) {}

 private:
  Stmt rewrite(const Stmt& original) override {
    Stmt stmt = rewrite_children(original);
    const auto* lanes = stmt.as<For>();
    if (lanes == nullptr || lanes->kind != LoopKind::Vectorized || constant_of(lanes->min) != 0) return stmt;
    const int64_t count = constant_of(lanes->extent).value_or(1);
    const auto* write = lanes->body.as<Store>();
    if (count % 2 != 0 || write == nullptr || write->value.kind() == NodeKind::Load) return stmt;
    const DType dtype = write->buffer->dtype;
    const bool is_float8 = target_.has("fp8") && (dtype == DType::Float8E4M3 || dtype == DType::Float8E5M2);
    if (dtype != DType::Float16 && dtype != DType::BFloat16 && !is_float8) return stmt;

    const Var pair("pair");
    PairPacker packer(lanes->var, pair, write->buffer, facts(), target_);
    const Expr place = packer.pair_at(write->buffer, write->indices);
    const Expr value = place ? packer.pack(write->value) : place;
    if (!value) return stmt;
    const Stmt packed = store(place.as<Load>()->buffer, place.as<Load>()->indices, value);
    return with_default_span(seq({seq(packer.views), For{0, count / 2, pair, LoopKind::Unrolled, 0, packed}}),
                             lanes->body.span());
  }

  const Target& target_;
};

/// Drops the rounding to tf32 of registers that only ever get narrower floats.
Stmt without_needless_rounding(const Stmt& body) {
  std::unordered_map<const Node*, bool> is_exact;
  for (const Access& access : accesses_of(body)) {
    if (!access.writes || access.buffer->scope != Scope::Local) continue;
    const Cast* widened = access.site.kind() == NodeKind::Store ? access.site.as<Store>()->value.as<Cast>() : nullptr;
    const bool is_narrow = widened != nullptr && widened->dtype == DType::Float32 && is_float(widened->value.dtype()) &&
                           bits_of(widened->value.dtype()) <= 16;
    is_exact.try_emplace(access.storage(), true).first->second &= is_narrow;
  }
  return rewrite_bottom_up<Call>(body, [&](const Call&, const Expr& unchanged) {
    const Call* rounding = as_call(unchanged, "to_tf32");
    const Load* read = rounding != nullptr ? rounding->args[0].as<Load>() : nullptr;
    return read != nullptr && is_exact[read->buffer->data.get()] ? rounding->args[0] : unchanged;
  });
}

}  // namespace

/// Rounds to, adds, subtracts and multiplies 16-bit floats in one instruction, two at a time where it can. Rounds to
/// float8 in pairs too.
Pass pack_halves() {
  return {.name = "PackHalves",
          .summary = "computes 16-bit floats in pairs",
          .needs = {Form::Thread},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            if (!context.target.has("mma")) return func;
            const auto in_one_instruction = [&](const Binary& operation, const Expr& unchanged) {
              const std::string op = instruction_for(operation, context.target);
              return op.empty() ? unchanged : call(op, {operation.a, operation.b}, DType::Void, unchanged.span());
            };
            return rewrite_bottom_up<Launch>(
                LoopPacker(context.target).run(func), [&](const Launch&, const Stmt& launch) {
                  return map_child_stmts(launch, [&](const Stmt& body) {
                    return rewrite_bottom_up<Binary>(without_needless_rounding(body), in_one_instruction);
                  });
                });
          })};
}

}  // namespace tilec::cuda
