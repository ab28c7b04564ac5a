// What the source of a script library can use besides the language itself. No kernel file sees these names.

#include <filesystem>

#include "src/script/kernel/vectors.h"

namespace tilec::script {
namespace {

/// _op(name, *args) applies a registered op, even one whose name the library has taken.
Value apply_op(Evaluator& ev, Args args) {
  const Op* op = find_op(args.text("name"));
  if (op == nullptr) throw internal_error("a script library applies the unknown op '{}'", args.text("name"));
  Exprs operands;
  for (const Value& value : args.rest) operands.push_back(op_argument(ev, value, op->use_of(operands.size())));
  return ev.device(ev.builder().apply(op->name, std::move(operands)));
}

/// _has(feature) asks the target.
Value has_feature(Evaluator& ev, Args args) { return ev.target() && ev.target()->has(args.text("feature")); }

/// _alloc(shape, dtype, scope) makes a buffer under the name that the user is binding.
Value allocate_in_scope(Evaluator& ev, Args args) {
  const std::string name = ev.frame->result_name.empty() ? "buffer" : ev.frame->result_name;
  return ev.tile(
      ev.builder().alloc(name, ev.to_exprs(args["shape"]), args.dtype("dtype"), *parse_scope(args.text("scope"))));
}

/// _region(place) gives the `buffer`, `starts` and `extents` of a buffer, a region, an element or an address.
Value region(Evaluator& ev, Args args) {
  const Value place = args["place"];
  const auto* scalar = place.as<Device>();
  const bool is_element = scalar != nullptr && (scalar->place || scalar->expr.as<Address>() != nullptr);
  if (!place.is<TileValue>() && !is_element) throw ev.wrong_type(place, "a buffer, a region or an element");
  const Region part = args.tile("place").region;
  return ev.record(
      "Region",
      {{"buffer", ev.tile(part->buffer)}, {"starts", ev.sizes(part->mins)}, {"extents", ev.sizes(part->extents)}});
}

/// _launch(...) changes the open launch, and gives its `grid`, `cluster`, number of `threads` and flat `thread` index.
Value launch(Evaluator& ev, Args args) {
  Value seen;
  ev.builder().amend_launch([&](Launch& open) {
    if (args.has("cluster")) open.cluster.clear();
    for (const Value& extent : args.has("cluster") ? ev.items(args["cluster"]) : Values())
      open.cluster.push_back(ev.to_int(extent));
    open.cooperative = args.flag("cooperative", open.cooperative);
    open.overlaps_previous = args.flag("overlaps_previous", open.overlaps_previous);
    seen = ev.record("Launch", {{"grid", ev.sizes(open.grid)},
                                {"cluster", ev.sizes(Exprs(open.cluster.begin(), open.cluster.end()))},
                                {"threads", open.threads},
                                {"thread", ev.device(open.thread_var)}});
  });
  return seen;
}

/// _starting_with(function[, block]) is a block for `with` that calls the function before its body.
Value starting_with(Evaluator& ev, Args args) {
  auto* made = ev.make<Construct>();
  const auto* outer = args["block"].as<Construct>();
  made->name = outer != nullptr ? outer->name : "T." + ev.frame->callee;
  made->run = [&ev, outer, first = args["function"]](const T::Names& names, Construct::Body body) {
    const auto enter = [&](const Value& bound) {
      ev.call(first);
      body(bound);
    };
    outer != nullptr ? outer->run(names, enter) : enter({});
  };
  return made;
}

/// _issue_copy(src, dst, variant[, barrier, multicast, loop_layout]) starts an asynchronous copy.
Value issue_copy(Evaluator& ev, Args args) {
  const T::Tile src = args.tile("src");
  const T::Tile dst = args.tile("dst");
  const auto is_in_memory = [](const T::Tile& tile) { return tile.buffer()->scope < Scope::Local; };
  if (!is_in_memory(src) || !is_in_memory(dst) || (src.kind == T::Tile::Kind::Point && dst.kind == src.kind))
    throw ev.fail("an asynchronous copy moves a tile between global and shared memory");
  ev.builder().copy(src, dst,
                    {.loop_layout = loop_layout_of(args),
                     .dispatch = args.text("variant"),
                     .async = true,
                     .barrier = args.expr_or("barrier", {}),
                     .multicast = args.expr_or("multicast", {})});
  return {};
}

/// _gemm(...) is T.gemm, sparse with `metadata`, and asynchronous with the name of a variant to `issue` it.
Value general_gemm(Evaluator& ev, Args args) {
  T::GemmOptions options = gemm_options_of(ev, args);
  options.dispatch = args.text("issue", "");
  options.async = args.has("issue");
  if (args.has("metadata")) options.metadata = args.tile("metadata");
  ev.builder().gemm(args.tile("A"), args.tile("B"), args.tile("C"), options);
  return {};
}

Value reduce_threads(Evaluator& ev, Args args) {
  return ev.device(
      ev.builder().reduce_threads(args.expr("index"), args.expr("value"), [&](const Expr& a, const Expr& b) {
        return cast(a.dtype(), ev.to_expr(ev.call(args["combiner"], {ev.device(a), ev.device(b)})));
      }));
}

/// _parameters() gives the addresses of the kernel's tensors and its scalars, in order, and then its run-time sizes.
Value parameters(Evaluator& ev, Args /*args*/) {
  const PrimFunc so_far = ev.builder().finish();
  Exprs given;
  Exprs run_time_sizes;
  const auto note_size = [&](const VarNode&, const Object& size) {
    const auto is_size = [&](const Expr& known) { return known.same_as(size); };
    if (std::ranges::none_of(so_far->params, is_size) && std::ranges::none_of(run_time_sizes, is_size))
      run_time_sizes.push_back(downcast<Var>(size));
  };
  for (const Var& param : so_far->params) {
    const Buffer tensor = buffer_of(so_far, param);
    given.push_back(tensor ? Expr(Address{tensor, Exprs(tensor->shape.size(), Expr(0))}) : Expr(param));
    for (const Expr& size : tensor ? tensor->shape : Exprs()) for_each<VarNode>(size, note_size);
  }
  given.insert(given.end(), run_time_sizes.begin(), run_time_sizes.end());
  return ev.sizes(given);
}

/// _read(path) gives the text of a file, by its path from the folder of the user's.
Value read(Evaluator& ev, Args args) {
  const std::string path = std::filesystem::path(ev.here().file()->path()).parent_path() / args.text("path");
  return ev.text(ev.read(path));
}

/// _lanes(value) gives a scalar or a vector, which may be that of a row; _shuffle(parts, lanes) is the IR's Shuffle.
Value lanes(Evaluator& ev, Args args) { return ev.device(to_lanes(ev, args["value"])); }

Value choose_lanes(Evaluator& ev, Args args) {
  std::vector<int64_t> chosen;
  for (const Value& lane : ev.items(args["lanes"])) chosen.push_back(ev.to_int(lane));
  return ev.device(tilec::shuffle(ev.to_exprs(args["parts"]), std::move(chosen), ev.here()));
}

constexpr Native kLibraryNames[] = {
    {"_lanes", "value", lanes},
    {"_shuffle", "parts lanes", choose_lanes},
    {"_op", "name *", apply_op},
    {"_has", "feature", has_feature},
    {"_alloc", "shape dtype scope", allocate_in_scope},
    {"_region", "place", region},
    {"_launch", "cluster? cooperative? overlaps_previous?", launch},
    {"_starting_with", "function block?", starting_with},
    {"_issue_copy", "src dst variant barrier? multicast? loop_layout?", issue_copy},
    {"_gemm", "A B C transpose_A transpose_B policy clear_accum metadata? issue?", general_gemm},
    {"_reduce_threads", "index value combiner", reduce_threads},
    {"_parameters", "", parameters},
    {"_read", "path", read},
};

}  // namespace

std::span<const Native> library_names() { return kLibraryNames; }

}  // namespace tilec::script
