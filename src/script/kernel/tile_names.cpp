// The names of the language for tile ops and atomics.

#include "src/ir/text_format.h"
#include "src/script/kernel/vectors.h"

namespace tilec::script {
namespace {

Value copy(Evaluator& ev, Args args) {
  ev.builder().copy(args.tile("src"), args.tile("dst"),
                    {.disable_tma = args.flag("disable_tma"),
                     .loop_layout = loop_layout_of(args),
                     .dispatch = args.text("dispatch", "")});
  return {};
}

Value fill(Evaluator& ev, Args args) {
  const DType dtype = args.tile("buffer").buffer()->dtype;
  ev.builder().fill(args.tile("buffer"), ev.to_expr(ev.call(dtype, {args.has("value") ? args["value"] : Value(0)})));
  return {};
}

/// An accumulator in shared memory, as kernels for Metal have, passes through a fragment.
Value gemm(Evaluator& ev, Args args) {
  T::Builder& builder = ev.builder();
  const T::Tile c = args.tile("C");
  const Buffer& held = c.buffer();
  const Buffer sums = is_shared(held->scope)
                          ? builder.alloc(held->name + "_sums", c.region->extents, held->dtype, Scope::Fragment)
                          : Buffer();
  const T::GemmOptions options = gemm_options_of(ev, args);
  if (sums) builder.copy(c, sums);
  builder.gemm(args.tile("A"), args.tile("B"), sums ? T::Tile(sums) : c, options);
  if (sums) builder.copy(sums, c);
  return {};
}

/// Gives `body` each position in a tile, and the indices that it has in the buffer.
void for_elements(T::Builder& builder, const T::Tile& tile, FunctionRef<void(const Exprs&, const Exprs&)> body) {
  const auto visit = [&](const Vars& position) {
    Exprs indices = tile.region->mins;
    for (size_t axis = 0; axis < indices.size(); ++axis) indices[axis] = indices[axis] + position[axis];
    body({position.begin(), position.end()}, indices);
  };
  tile.buffer()->scope == Scope::Local ? builder.grid(tile.region->extents, visit)
                                       : builder.parallel(tile.region->extents, visit);
}

/// A new buffer that holds the NaNs of a tile, and 0 for its other elements.
Buffer nans_of(T::Builder& builder, const T::Tile& tile) {
  const Buffer& source = tile.buffer();
  const Buffer nans = builder.alloc(source->name + "_nans", tile.region->extents, DType::Float32,
                                    source->scope == Scope::Local ? Scope::Local : Scope::Fragment);
  for_elements(builder, tile, [&](const Exprs& position, const Exprs& indices) {
    const Expr value = cast(DType::Float32, builder.load(source, indices));
    builder.store(nans, position, if_then_else(T::math("isnan", {value}), value, make_float(DType::Float32, 0)));
  });
  return nans;
}

/// Maxima and minima skip NaN, so a sum, which does not, finds the results that should be NaN.
void reduce_keeping_nan(T::Builder& builder, Combiner op, const T::Tile& src, const T::Tile& dst,
                        const T::ReduceOptions& options) {
  const Buffer sums = options.clear
                          ? builder.alloc(dst.buffer()->name + "_nans", dst.region->extents, DType::Float32,
                                          dst.buffer()->scope == Scope::Local ? Scope::Local : Scope::Fragment)
                          : nans_of(builder, dst);
  const Buffer nans = nans_of(builder, src);
  builder.reduce(op, src, dst, options);
  builder.reduce(Combiner::Sum, nans, sums, {.dim = options.dim, .clear = options.clear});
  for_elements(builder, dst, [&](const Exprs& position, const Exprs& indices) {
    const Expr sum = builder.load(sums, position);
    const Expr result = builder.load(dst.buffer(), indices);
    builder.store(dst.buffer(), indices, if_then_else(T::math("isnan", {sum}), cast(result.dtype(), sum), result));
  });
}

template <Combiner kOp, bool kAbsolute = false>
Value reduce(Evaluator& ev, Args args) {
  const T::Tile src = args.tile("buffer");
  const T::Tile dst = args.tile("out");
  const T::ReduceOptions options{args.integer("dim", -1), args.flag("clear", true), kAbsolute,
                                 args.text("dispatch", "")};
  const bool skips_nan = kOp != Combiner::Sum && is_float(src.buffer()->dtype) && is_float(dst.buffer()->dtype);
  if (skips_nan && args.flag("nan_propagate")) {
    reduce_keeping_nan(ev.builder(), kOp, src, dst, options);
  } else {
    ev.builder().reduce(kOp, src, dst, options);
  }
  return {};
}

template <Combiner kOp>
Value scan(Evaluator& ev, Args args) {
  ev.builder().scan(kOp, args.tile("src"), args.tile(args.has("dst") ? "dst" : "src"), args.integer("dim", 0),
                    args.flag("reverse"));
  return {};
}

MemoryOrder memory_order_of(Evaluator& ev, Args args) {
  const std::string name = args.text("memory_order", "relaxed");
  const auto* found = std::ranges::find(text_format::kMemoryOrders, name == "consume" ? "acquire" : name);
  if (found == std::end(text_format::kMemoryOrders)) throw ev.fail("there is no memory order '{}'", name);
  return static_cast<MemoryOrder>(found - std::begin(text_format::kMemoryOrders));
}

/// On a vector in a buffer, or on the scalars that a slice or a vector of indices names. Each lane is an atomic of its
/// own.
Value atomic_lanes(Evaluator& ev, Args args, Combiner op, MemoryOrder order) {
  if (!has_lanes(args["dst"])) throw args.wrong("dst", "a place with lanes");
  T::Builder& builder = ev.builder();
  const Expr dst = args.expr("dst");
  const Expr value = builder.let("value", stored_value(ev, dst.dtype(), args["value"]));
  const std::string result = args.flag("return_prev") ? args.target_or("previous") : "";
  Exprs before;
  const auto* row = dst.as<Shuffle>();
  for (int lane = 0; lane < (row != nullptr ? lane_count(dst.dtype()) : 1); ++lane) {
    const Expr element = row != nullptr ? extract_lane(dst, lane) : dst;
    const auto* place = element.as<Load>();
    if (place == nullptr) throw args.wrong("dst", "a place in a buffer");
    before.push_back(builder.atomic(op, place->buffer, place->indices,
                                    row != nullptr ? extract_lane(value, lane) : value, order, result));
  }
  return result.empty() ? Value() : ev.device(make_vector(before, ev.here()));
}

bool is_vector_value(const Value& value) { return value.is<Device>() && has_lanes(value); }

template <Combiner kOp>
Value atomic(Evaluator& ev, Args args) {
  T::Builder& builder = ev.builder();
  const MemoryOrder order = memory_order_of(ev, args);
  if (is_vector_value(args["dst"]) || is_vector_value(args["value"])) return atomic_lanes(ev, args, kOp, order);
  const T::Tile dst = args.tile("dst");
  const bool is_element = dst.kind == T::Tile::Kind::Point;
  if (is_element && !args["value"].is<TileValue>()) {
    const std::string result = args.flag("return_prev") ? args.target_or("previous") : "";
    return ev.device(builder.atomic(kOp, dst.buffer(), dst.region->mins, args.expr("value"), order, result));
  }
  if (args.flag("return_prev")) throw ev.fail("return_prev needs one element, not a tile");
  const auto* scalar = args["value"].as<Device>();
  const bool is_corner = scalar != nullptr && scalar->place && !scalar->place->buffer()->shape.empty();
  if (args["value"].is<TileValue>() || is_corner) {
    builder.atomic(kOp, dst, args.tile("value"), order);
  } else {
    builder.atomic_fill(kOp, dst, args.expr("value"), order);
  }
  return {};
}

template <int kCount>
Value atomic_run(Evaluator& ev, Args args) {
  T::Builder& builder = ev.builder();
  const bool is_computed = is_vector_value(args["value"]);
  const T::Tile target = args.tile("dst");
  const T::Tile values =
      is_computed ? builder.alloc("lanes", {kCount}, target.buffer()->dtype, Scope::Local) : args.tile("value");
  if (is_computed) assign_slice(ev, values, args["value"]);
  const auto element = [&](std::string_view name, const Expr& offset) {
    Exprs indices = (name == "value" ? values : target).region->mins;
    if (indices.empty()) throw args.wrong(name, "an element of a buffer");
    indices.back() = indices.back() + offset;
    return indices;
  };
  const Buffer& dst = target.buffer();
  const Buffer before = args.flag("return_prev")
                            ? builder.alloc(args.target_or("previous"), {kCount}, dst->dtype, Scope::Local)
                            : Buffer();
  const auto add = [&](const Var& offset) {
    const Expr old = builder.atomic(Combiner::Sum, dst, element("dst", offset),
                                    builder.load(values.buffer(), element("value", offset)), MemoryOrder::Relaxed,
                                    before ? "old" : "");
    if (before) builder.store(before, {offset}, old);
  };
  builder.loop(0, kCount, add, {.name = "lane", .kind = before ? LoopKind::Unrolled : LoopKind::Vectorized});
  return before ? ev.tile(before) : Value();
}

/// The element that a low-level pointer names: `data` and a flat offset.
Value pointer_at_offset(Evaluator& ev, Args args) {
  const auto data = downcast<Var>(args.expr("data"));
  if (!data) throw args.wrong("data", "the .data of a buffer");
  const Buffer flat = ev.builder().flat_view(data, args.dtype("dtype"));
  return element_value(ev, T::at(flat, {args.expr("offset")}));
}

Value call_intrinsic(Evaluator& ev, Args args) {
  std::string name = args.text("name");
  name.erase(0, name.rfind('.') + 1);
  Values operands = args.rest;
  if (name.ends_with("_elem_op") && operands.size() >= 2) {
    constexpr const char* kOrders[] = {"relaxed", "consume", "acquire", "release", "acq_rel", "seq_cst"};
    name.resize(name.find("_elem_op"));
    if (operands.size() > 2) operands[2] = ev.text(kOrders[std::clamp<int64_t>(ev.to_int(operands[2]), 0, 5)]);
  }
  return ev.call(ev.attribute(ev.library("tilelang.language"), name), operands);
}

Value reducer_init(Evaluator& ev, Args args) {
  const Buffer reducer = args.buffer("reducer");
  ev.builder().fill(reducer, args.expr_or("init", T::identity_of(ev.builder().reducer_op(reducer), reducer->dtype)));
  return {};
}

Value reducer_update(Evaluator& ev, Args args) {
  const T::Tile element = args.tile("element");
  return ev.device(ev.builder().atomic(ev.builder().reducer_op(element.buffer()), element.buffer(),
                                       element.region->mins, args.expr("value")));
}

Value finalize_reducer(Evaluator& ev, Args args) {
  if (args.integer("batch", 1) < 1) throw ev.fail("batch counts results, so it cannot be {}", args.integer("batch"));
  ev.builder().finalize_reducer(args.buffer("reducer"));
  if (args.has("dst")) ev.builder().copy(args.tile("reducer"), args.tile("dst"));
  return {};
}

Value transpose(Evaluator& ev, Args args) {
  ev.builder().transpose(args.tile("src"), args.tile("dst"));
  return {};
}

Value im2col(Evaluator& ev, Args args) {
  ev.builder().im2col(args.buffer("img"), args.tile("col"), args.expr("nhw_step"), args.expr("c_step"),
                      {args.expr("kernel"), args.expr("stride"), args.expr("dilation"), args.expr("pad")});
  return {};
}

Value any_or_all(Evaluator& ev, Args args) {
  return ev.device(ev.builder().any_or_all(args.tile("buffer"), args.callee == "T.all_of"));
}

constexpr std::string_view kReduction = "buffer|src out dim? clear? batch? nan_propagate? annotations? dispatch?";
constexpr std::string_view kAtomic = "dst value memory_order? return_prev? use_tma? annotations?";

constexpr Native kTileNames[] = {
    {"copy",
     "src dst coalesced_width? disable_tma? eviction_policy? prefer_instruction? loop_layout? annotations? dispatch?",
     copy},
    {"fill", "buffer value annotations?", fill},
    {"clear", "buffer annotations?", fill},
    {"gemm", "A B C transpose_A? transpose_B? policy? clear_accum? k_pack? mbar? annotations? dispatch?", gemm},
    {"reduce_sum", kReduction, reduce<Combiner::Sum>},
    {"reduce_max", kReduction, reduce<Combiner::Max>},
    {"reduce_min", kReduction, reduce<Combiner::Min>},
    {"reduce_abssum", kReduction, reduce<Combiner::Sum, true>},
    {"reduce_absmax", kReduction, reduce<Combiner::Max, true>},
    {"reduce_bitand", kReduction, reduce<Combiner::BitAnd>},
    {"reduce_bitor", kReduction, reduce<Combiner::BitOr>},
    {"reduce_bitxor", kReduction, reduce<Combiner::BitXor>},
    {"cumsum", "src dst? dim? reverse? annotations?", scan<Combiner::Sum>},
    {"cummax", "src dst? dim? reverse? annotations?", scan<Combiner::Max>},
    {"atomic_add", kAtomic, atomic<Combiner::Sum>},
    {"atomic_max", kAtomic, atomic<Combiner::Max>},
    {"atomic_min", kAtomic, atomic<Combiner::Min>},
    {"atomic_or", kAtomic, atomic<Combiner::BitOr>},
    {"atomic_addx2", "dst value return_prev?", atomic_run<2>},
    {"atomic_addx4", "dst value return_prev?", atomic_run<4>},
    {"tvm_access_ptr", "dtype data offset extent rw_mask", pointer_at_offset},
    {"call_intrin", "dtype name * annotations?", call_intrinsic},
    {"reducer_init", "reducer init?", reducer_init},
    {"reducer_update", "element|target value", reducer_update},
    {"finalize_reducer", "reducer dst? batch? annotations?", finalize_reducer},
    {"transpose", "src dst annotations?", transpose},
    {"im2col", "img col nhw_step c_step kernel stride dilation pad eviction_policy? annotations?", im2col},
    {"any_of", "buffer", any_or_all},
    {"all_of", "buffer", any_or_all},
};

}  // namespace

T::GemmOptions gemm_options_of(Evaluator& ev, Args args) {
  const int64_t policy = args.integer("policy", 0);
  if (policy < 0 || policy > 2) throw ev.fail("policy must be a T.GemmWarpPolicy, not {}", policy);
  return {args.flag("transpose_A"), args.flag("transpose_B"), static_cast<WarpPolicy>(policy),
          args.expr_or("clear_accum", {}), args.text("dispatch", "")};
}

std::span<const Native> tile_names() { return kTileNames; }

}  // namespace tilec::script
