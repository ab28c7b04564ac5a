// Vectorised loops that round to, add, subtract and multiply 16-bit floats two at a time, and take their extremes and
// fused sums. Float8 and small integers are converted in pairs too.

#include "backends/cuda/variants/half_instructions.h"
#include "backends/cuda/variants/small_integers.h"
#include "backends/cuda/variants/variants.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "src/arith/linear_form.h"
#include "src/packed/lowering.h"
#include "src/support/errors.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

Expr word(int64_t bits) { return make_int(DType::UInt32, bits); }

Expr in_both_halves(const Expr& half) { return cast(DType::UInt32, reinterpret(DType::UInt16, half)) * word(0x10001); }

bool is_row_of_registers(const Buffer& buffer) {
  return buffer->scope == Scope::Local && buffer->shape.size() == 1 && buffer->strides.empty() &&
         buffer->byte_offset == 0;
}

/// The store that ends a loop's body, with the values in place of the names that come before it. Otherwise null.
Stmt as_one_store(const Stmt& body) {
  constexpr int64_t kMostNodes = 256;
  const Stmts steps = statements_of(body);
  if (steps.empty() || steps.back().kind() != NodeKind::Store) return {};
  const auto has_effect = [](const Object& node) {
    return node.as<Call>() != nullptr && node.as<Call>()->op->effect != Effect::Pure;
  };
  Substitution values;
  for (const Stmt& step : std::span(steps).first(steps.size() - 1)) {
    const auto* let = step.as<Let>();
    if (let == nullptr || contains(let->value, has_effect)) return {};
    const Expr value = substitute(let->value, values);
    if (count_nodes(value, kMostNodes) >= kMostNodes) return {};
    values[let->var.get()] = value;
  }
  return substitute(steps.back(), values);
}

/// Rewrites the narrow value of lane `var` of a vectorised loop as the bits of lanes `2 * pair` and the next.
class PairPacker {
 public:
  PairPacker(const Var& var, const Expr& pair, const Buffer& written, const Facts& facts, const Target& target)
      : var_(var), pair_(pair), written_(written->data.get()), facts_(facts), target_(target) {}

  /// Null unless all of it can be done in pairs.
  Expr pack(const Expr& value) {
    Expr bits = pack_operation(value);
    if (!bits && !obstacle) obstacle = value;
    return bits;
  }

  /// A Load of both lanes' elements, if they are neighbouring registers. Otherwise null.
  Expr pair_at(const Buffer& halves, const Exprs& indices) {
    if (!is_row_of_registers(halves)) return {};
    LinearForm start = LinearForm::of(indices[0]);
    start.add(var_, -1);
    const Expr first = start.to_expr();
    if (mentions(first, var_) || !facts_.proves_multiple(first, 2)) return {};
    const Buffer pairs = view_of(halves, "_pairs", bytes_of(halves->dtype) == 1 ? DType::UInt16 : DType::UInt32);
    return load(pairs, {floordiv(first, 2) + pair_});
  }

  Stmts views;
  Expr obstacle;  ///< the innermost value that `pack` could not do

 private:
  Expr pack_operation(const Expr& value) {
    const bool is_bytes = bytes_of(value.dtype()) == 1;
    if (is_bytes && value.kind() != NodeKind::Cast) return {};
    if (const auto known = scalar_of(value)) return word(static_cast<int64_t>(known->bits * 0x10001));
    if (value.kind() == NodeKind::VarNode) return in_both_halves(value);
    if (const auto* read = value.as<Load>()) {
      if (read->buffer->data.get() == written_) return pair_at(read->buffer, read->indices);
      if (!mentions(value, var_)) return in_both_halves(value);
      if (Expr neighbours = pair_at(read->buffer, read->indices)) return neighbours;
      if (read->buffer->scope != Scope::Local) return {};
      return with_lanes([&](const LanePair& lanes) { return side_by_side(reinterpret(DType::UInt16, value), lanes); });
    }
    if (const auto* conversion = value.as<Cast>()) return convert(conversion->value, value.dtype());
    if (const Call* bits = as_call(value, "reinterpret"); bits != nullptr && is_int(bits->args[0].dtype()))
      return with_lanes([&](const LanePair& lanes) { return side_by_side(bits->args[0], lanes); });
    if (const auto* negation = value.as<Unary>()) return with_signs(negation->a, BinaryOp::BitXor, 0x80008000);
    if (const Call* size = as_call(value, "abs")) return with_signs(size->args[0], BinaryOp::BitAnd, 0x7FFF7FFF);
    if (const Call* fused = as_call(value, "fma")) return in_pairs("fma", fused->args);
    const auto* operation = value.as<Binary>();
    if (operation == nullptr) return {};
    if (operation->op == BinaryOp::Min || operation->op == BinaryOp::Max)
      return in_pairs(operation->op == BinaryOp::Min ? "min" : "max", {operation->a, operation->b});
    const std::string single = instruction_for(operation->op, value.dtype(), target_);
    return single.empty() ? Expr() : in_pairs(single.substr(0, single.find('_')), {operation->a, operation->b});
  }

  Expr in_lane(const Expr& value, int half) const { return substitute(value, var_, pair_ * 2 + half); }

  Expr in_pairs(std::string_view verb, Exprs operands) {
    const DType half = operands[0].dtype();
    for (Expr& operand : operands) {
      operand = pack(operand);
      if (!operand) return {};
    }
    return call(fmt::format("{}_{}x2", verb, name_of(half)), std::move(operands));
  }

  Expr with_signs(const Expr& value, BinaryOp op, int64_t mask) {
    const Expr bits = pack(value);
    return bits ? binary(op, bits, word(mask)) : bits;
  }

  Buffer view_of(const Buffer& registers, const char* suffix, DType dtype) {
    Buffer view({.name = registers->name + suffix,
                 .data = registers->data,
                 .dtype = dtype,
                 .shape = {bytes_of(registers) / bytes_of(dtype)},
                 .scope = Scope::Local});
    views.emplace_back(View{view});
    return view;
  }

  Expr with_lanes(FunctionRef<Expr(const LanePair&)> make) {
    const auto lane = [&](const Expr& value, int half) { return in_lane(value, half); };
    const auto words_of = [&](const Buffer& bytes) {
      const bool has_words = is_row_of_registers(bytes) && bytes_of(bytes) % 4 == 0;
      return has_words ? view_of(bytes, "_words", DType::UInt32) : Buffer();
    };
    return make({facts_, lane, words_of});
  }

  Expr convert(const Expr& value, DType to) {
    const DType from = value.dtype();
    if (is_int(from) && !instruction_for(BinaryOp::Sub, to, target_).empty())
      return with_lanes([&](const LanePair& lanes) { return small_integers_as_halves(value, to, lanes); });
    const auto* read = value.as<Load>();
    if (to == DType::Float16 && is_float8(from) && target_.has("fp8") && read != nullptr) {
      if (const Expr bytes = pair_at(read->buffer, read->indices))
        return call(fmt::format("unpack_{}", name_of(from)), {bytes});
    }
    if (!is_float(from) || bytes_of(from) > 4) return {};
    const Expr wide = cast(DType::Float32, value);
    return call(fmt::format("pack_{}", name_of(to)), {in_lane(wide, 0), in_lane(wide, 1)});
  }

  const Var& var_;
  const Expr& pair_;
  const Node* written_;
  const Facts& facts_;
  const Target& target_;
};

/// The loop in pairs, or why that cannot be. A loop that is not for pairs at all has no reason.
struct Pairing {
  Stmt loop;
  std::string reason;
};

Pairing pair_lanes(const Stmt& op, const Site& site) {
  const auto* lanes = op.as<For>();
  if (lanes == nullptr || constant_of(lanes->min) != 0 || !site.target().has("mma")) return {};
  const Stmts steps = statements_of(lanes->body);
  const auto* last = steps.empty() ? nullptr : steps.back().as<Store>();
  const DType dtype = last != nullptr ? last->buffer->dtype : DType::Void;
  if (dtype != DType::Float16 && dtype != DType::BFloat16 && !(is_float8(dtype) && site.target().has("fp8"))) return {};
  const Stmt body = as_one_store(unpack_values(lanes->body));
  const auto* write = body.as<Store>();
  if (write == nullptr) return {.reason = "the loop does more than store one value of modest size"};
  if (write->value.kind() == NodeKind::Load) return {};
  const int64_t count = constant_of(lanes->extent).value_or(1);
  if (count % 2 != 0) return {.reason = "the number of lanes is not known to be even"};

  Facts facts = site.facts != nullptr ? *site.facts : Facts();
  facts.bind(lanes->var, {0, count - 1});
  const Var pair("pair");
  facts.bind(pair, {0, count / 2 - 1});
  PairPacker packer(lanes->var, pair, write->buffer, facts, site.target());
  const Expr place = packer.pair_at(write->buffer, write->indices);
  if (!place) return {.reason = fmt::format("the lanes of '{}' are not neighbouring registers", write->buffer->name)};
  const Expr value = packer.pack(write->value);
  if (!value) return {.reason = fmt::format("{} has no form for pairs", to_script(packer.obstacle))};
  const Stmt packed = store(place.as<Load>()->buffer, place.as<Load>()->indices, value);
  return {
      with_default_span(seq({seq(packer.views), For{0, count / 2, pair, LoopKind::Unrolled, 0, packed}}), body.span())};
}

Verdict has_pairs(const Stmt& op, const Site& site) {
  Pairing pairing = pair_lanes(op, site);
  return pairing.loop ? Verdict::yes() : Verdict::no(std::move(pairing.reason));
}

}  // namespace

void add_paired_lanes(Dispatcher& table) {
  table.add({.primitive = "unpack",
             .target_kind = "cuda",
             .name = "cuda.pairs",
             .priority = 10,
             .when = {{"has-pairs", has_pairs}},
             .lower = [](const Stmt& op, const Site& site) { return pair_lanes(op, site).loop; }});
}

}  // namespace tilec::cuda
