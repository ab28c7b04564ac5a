// The names of the language for scalars. Those that only apply a registered op need no entry.

#include "src/builder/rounding.h"
#include "src/script/kernel/vectors.h"

namespace tilec::script {
namespace {

constexpr int64_t kLargestExpandedPower = 64;

/// A result stays a Python int if its operands were.
Value result_of(Evaluator& ev, const Expr& result, const Values& operands) {
  const bool were_ints =
      std::ranges::all_of(operands, [](const Value& operand) { return operand.integer().has_value(); });
  return were_ints ? ev.size(result) : ev.device(result);
}

template <BinaryOp kOp>
Value fold(Evaluator& ev, Args args) {
  Values operands = args.rest;
  operands.insert(operands.begin(), args["a"]);
  if (args.has("b")) operands.push_back(args["b"]);
  Expr total = args.expr("a");
  for (const Value& operand : std::span(operands).subspan(1))
    total = binary(kOp, total, ev.to_expr(operand), ev.here());
  return result_of(ev, total, operands);
}

template <UnaryOp kOp>
Value negate(Evaluator& ev, Args args) {
  return ev.device(unary(kOp, args.expr("x"), ev.here()));
}

Value ceiling_quotient(Evaluator& ev, Args args) {
  using ast::Operator;
  const Value raised = ev.binary(Operator::Add, args["a"], ev.binary(Operator::Sub, args["b"], 1));
  const Value quotient = ev.binary(Operator::FloorDiv, raised, args["b"]);
  return args.callee == "T.align_up" ? ev.binary(Operator::Mul, quotient, args["b"]) : quotient;
}

Value choose(Evaluator& ev, Args args) {
  const Value chosen = ev.select(args.expr("cond"), args["t"], args["f"]);
  return args["cond"].integer() && args["t"].integer() && args["f"].integer() ? ev.size(ev.to_expr(chosen)) : chosen;
}

T::CastOptions cast_options_of(Evaluator& ev, Args args) {
  // In the order of T::Rounding.
  constexpr std::string_view kModes[] = {"", "rn", "rz", "rp", "rm", "rs"};
  const auto* mode = std::ranges::find(kModes, args.text("round", ""));
  if (mode == std::end(kModes))
    throw ev.fail("round must be 'rn', 'rz', 'rp', 'rm' or 'rs', not '{}'", args.text("round"));
  if (args.has("sat") && args["sat"].plain<bool>() == nullptr) throw args.wrong("sat", "True or False");
  if (args.has("rbits") != (*mode == "rs")) throw ev.fail("round='rs' and rbits, its random bits, go together");
  return {static_cast<T::Rounding>(mode - std::begin(kModes)), args.flag("sat", true)};
}

Value convert(Evaluator& ev, Args args) {
  const DType type = ev.to_element_type(args["dtype"]);
  const DType lane = lane_type(type);
  T::CastOptions options = cast_options_of(ev, args);
  const Value given = args["value"];
  if (options.rounding == T::Rounding::Default && options.saturates) return ev.call(type, {given});
  const Expr value = ev.to_expr_for(given.real() ? DType::Float64 : DType::Float32, given);
  if (T::is_plain_cast(lane_type(value.dtype()), lane, options)) return ev.call(type, {given});
  const auto kept = [&](const Expr& part) { return ev.trace != nullptr ? ev.builder().let("cast", part) : part; };
  const Expr random_bits = args.has("rbits") ? kept(args.expr("rbits")) : Expr();
  const Expr source = kept(value);
  Exprs rounded;
  for (int n = 0; n < lane_count(source.dtype()); ++n) {
    if (random_bits)
      options.random_bits = is_vector(random_bits.dtype()) ? kept(extract_lane(random_bits, n)) : random_bits;
    rounded.push_back(
        T::rounded_cast(lane, is_vector(source.dtype()) ? kept(extract_lane(source, n)) : source, options));
  }
  return ev.call(type, {ev.device(make_vector(rounded, ev.here()))});
}

Value reinterpret(Evaluator& ev, Args args) {
  const bool is_swapped = args["value"].text().has_value();
  const Value value = args[is_swapped ? "dtype" : "value"];
  const DType type = ev.to_element_type(args[is_swapped ? "value" : "dtype"]);
  return ev.device(call("reinterpret", {is_vector(type) ? to_lanes(ev, value) : ev.to_expr(value)}, type, ev.here()));
}

Value clamp(Evaluator& ev, Args args) {
  return ev.device(minimum(maximum(args.expr("dst"), args.expr("min_val")), args.expr("max_val")));
}

Value power(Evaluator& ev, Args args) {
  const Expr base = args.expr("x");
  const int64_t exponent = constant_of(args.expr("y")).value_or(-1);
  if (exponent < 0 || exponent > kLargestExpandedPower)
    return ev.device(T::math("pow", {base, args.expr("y")}, ev.here()));
  Expr result = exponent == 0 ? make_int(base.dtype(), 1) : base;
  for (int64_t i = 1; i < exponent; ++i) result = binary(BinaryOp::Mul, result, base, ev.here());
  return ev.device(result);
}

Value round(Evaluator& ev, Args args) {
  const std::string mode = args.text("rounding_mode", "ties-to-even");
  if (mode != "ties-to-even" && mode != "ties-away-from-zero") throw ev.fail("there is no rounding mode '{}'", mode);
  return ev.device(T::math(mode == "ties-to-even" ? "round" : "round_away", {args.expr("x")}, ev.here()));
}

Value shuffle(Evaluator& ev, Args args) {
  const Expr lane = args.expr(args.has("srcLane") ? "srcLane" : "delta");
  Exprs operands{args.expr("value"), lane, args.expr_or("width", std::min<int64_t>(ev.builder().warp_size(), 32))};
  if (args.has("mask")) operands.push_back(args.expr("mask"));
  return ev.device(ev.builder().apply(args.short_name(), operands));
}

template <Combiner kOp>
Value warp_reduce(Evaluator& ev, Args args) {
  return ev.device(ev.builder().warp_reduce(kOp, args.expr("value")));
}

Value coordinates(Evaluator& ev, Args args) {
  Values items;
  for (const Expr& coordinate : T::coordinates_of(args.expr("index"), ev.to_exprs(args["shape"])))
    items.push_back(ev.size(coordinate));
  return ev.list(items);
}

Value address(Evaluator& ev, Args args) {
  const T::Tile place = args.tile("base");
  return ev.device({Address{place.buffer(), place.region->mins}, ev.here()});
}

Value call_extern(Evaluator& ev, Args args) {
  // The type comes first, or last as a keyword.
  const Value* keyword = find_named(args.extra, "dtype");
  if (args.rest.size() < (keyword != nullptr ? 1 : 2) || args.extra.size() > (keyword != nullptr ? 1 : 0))
    throw ev.fail("T.call_extern takes a dtype, the name of a function, and its arguments");
  const Value type = keyword != nullptr ? *keyword : args.rest[0];
  const auto given = std::span(args.rest).subspan(keyword != nullptr ? 0 : 1);
  if (!given[0].text()) throw ev.wrong_type(given[0], "the name of a function");
  Exprs operands{make_string(ev.to_text(given[0]))};
  for (const Value& value : given.subspan(1))
    operands.push_back(op_argument(ev, value, value.is<TileValue>() ? ArgUse::Updates : ArgUse::Value));
  const bool gives_nothing = type.is_none() || type.text() == "" || ev.to_dtype(type) == DType::Handle;
  return ev.device(ev.builder().apply("call_extern", operands, gives_nothing ? DType::Void : ev.to_dtype(type)));
}

constexpr Native kScalarNames[] = {
    {"max", "a * b?", fold<BinaryOp::Max>},
    {"min", "a * b?", fold<BinaryOp::Min>},
    {"floordiv", "a b", fold<BinaryOp::FloorDiv>},
    {"floormod", "a b", fold<BinaryOp::FloorMod>},
    {"truncdiv", "a b", fold<BinaryOp::TruncDiv>},
    {"truncmod", "a b", fold<BinaryOp::TruncMod>},
    {"shift_left", "a|x b|y", fold<BinaryOp::Shl>},
    {"shift_right", "a|x b|y", fold<BinaryOp::Shr>},
    {"bitwise_and", "a|x b|y", fold<BinaryOp::BitAnd>},
    {"bitwise_or", "a|x b|y", fold<BinaryOp::BitOr>},
    {"bitwise_xor", "a|x b|y", fold<BinaryOp::BitXor>},
    {"Add", "a b", fold<BinaryOp::Add>},
    {"Sub", "a b", fold<BinaryOp::Sub>},
    {"Mul", "a b", fold<BinaryOp::Mul>},
    {"And", "a *", fold<BinaryOp::And>},
    {"Or", "a *", fold<BinaryOp::Or>},
    {"all", "a *", fold<BinaryOp::And>},
    {"any", "a *", fold<BinaryOp::Or>},
    {"Not", "x", negate<UnaryOp::Not>},
    {"bitwise_not", "x", negate<UnaryOp::BitNot>},
    {"ceildiv", "a|lhs b|rhs", ceiling_quotient},
    {"align_up", "a|x b|y", ceiling_quotient},
    {"if_then_else", "cond t f", choose},
    {"Select", "cond|condition t|true_value f|false_value", choose},
    {"cast", "value dtype round? sat? rbits?", convert},
    {"Cast", "dtype value", convert},
    {"reinterpret", "value dtype", reinterpret},
    {"clamp", "dst min_val max_val", clamp},
    {"pow", "x y", power},
    {"round", "x rounding_mode?", round},
    {"exp10", "x", [](Evaluator& ev, Args args) { return ev.device(T::math("pow", {10, args.expr("x")}, ev.here())); }},
    {"infinity", "dtype", [](Evaluator& ev, Args args) { return ev.device(T::infinity(args.dtype("dtype"))); }},
    {"max_value", "dtype",
     [](Evaluator& ev, Args args) { return ev.device(constant(highest_value(args.dtype("dtype")))); }},
    {"min_value", "dtype",
     [](Evaluator& ev, Args args) { return ev.device(constant(lowest_value(args.dtype("dtype")))); }},
    {"shfl_sync", "value srcLane width? mask?", shuffle},
    {"shfl_xor", "value delta width? mask?", shuffle},
    {"shfl_up", "value delta width? mask?", shuffle},
    {"shfl_down", "value delta width? mask?", shuffle},
    {"warp_reduce_sum", "value", warp_reduce<Combiner::Sum>},
    {"warp_reduce_max", "value", warp_reduce<Combiner::Max>},
    {"warp_reduce_min", "value", warp_reduce<Combiner::Min>},
    {"warp_reduce_bitand", "value", warp_reduce<Combiner::BitAnd>},
    {"warp_reduce_bitor", "value", warp_reduce<Combiner::BitOr>},
    {"index_to_coordinates", "index shape", coordinates},
    {"address_of", "base|obj", address},
    {"access_ptr", "base access_type? * **", address},
    {"call_extern", "* **", call_extern},
};

}  // namespace

std::span<const Native> scalar_names() { return kScalarNames; }

}  // namespace tilec::script
