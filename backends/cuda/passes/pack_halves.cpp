#include "backends/cuda/passes/cuda_passes.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "src/analysis/scoped_rewriter.h"
#include "src/arith/linear_form.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

/// Rewrites the 16-bit value of lane `var` of a vectorised loop as the 32 bits of lanes `2 * pair` and the next.
class PairPacker {
 public:
  PairPacker(const Var& var, const Expr& pair, const Facts& facts, const Target& target)
      : var_(var), pair_(pair), facts_(facts), target_(target) {}

  /// Null unless all of it can be done in pairs.
  Expr pack(const Expr& value) {
    const std::string type(name_of(value.dtype()));
    if (const auto known = scalar_of(value))
      return make_int(DType::UInt32, static_cast<int64_t>(known->bits * 0x10001));
    if (const auto* read = value.as<Load>()) return pair_at(read->buffer, read->indices);
    if (const auto* conversion = value.as<Cast>();
        conversion != nullptr && conversion->value.dtype() == DType::Float32) {
      const auto lane = [&](int half) { return substitute(conversion->value, var_, pair_ * 2 + half); };
      return call("pack_" + type, {lane(0), lane(1)});
    }
    const auto* operation = value.as<Binary>();
    const bool has_instruction = value.dtype() == DType::Float16 || target_.has("bf16x2");
    if (operation == nullptr || operation->op > BinaryOp::Mul || !has_instruction) return {};
    constexpr const char* kVerbs[] = {"add_", "sub_", "mul_"};
    const Expr a = pack(operation->a);
    const Expr b = a ? pack(operation->b) : a;
    return b ? call(kVerbs[static_cast<int>(operation->op)] + type + "x2", {a, b}) : b;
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
                        .dtype = DType::UInt32,
                        .shape = {bytes_of(halves) / 4},
                        .scope = Scope::Local});
    views.emplace_back(View{pairs});
    return load(pairs, {floordiv(first, 2) + pair_});
  }

  Stmts views;

 private:
  const Var& var_;
  const Expr& pair_;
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
    if (write->buffer->dtype != DType::Float16 && write->buffer->dtype != DType::BFloat16) return stmt;

    const Var pair("pair");
    PairPacker packer(lanes->var, pair, facts(), target_);
    const Expr place = packer.pair_at(write->buffer, write->indices);
    const Expr value = place ? packer.pack(write->value) : place;
    if (!value) return stmt;
    const Stmt packed = store(place.as<Load>()->buffer, place.as<Load>()->indices, value);
    return with_default_span(seq({seq(packer.views), For{0, count / 2, pair, LoopKind::Unrolled, 0, packed}}),
                             lanes->body.span());
  }

  const Target& target_;
};

}  // namespace

/// Rounds to, adds, subtracts and multiplies 16-bit floats two at a time, each in one instruction.
Pass pack_halves() {
  return {.name = "PackHalves",
          .summary = "computes 16-bit floats in pairs",
          .needs = {Form::Thread},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            return context.target.has("mma") ? LoopPacker(context.target).run(func) : func;
          })};
}

}  // namespace tilec::cuda
