// The emitters of "tilec/backends/rocm/intrin_emitters.h" and their helpers, as names of the dialect.

#include "backends/rocm/dialect.h"
#include "backends/rocm/runtime/device.h"
#include "src/analysis/accesses.h"
#include "src/script/kernel/native_names.h"
#include "src/script/kernel/trace.h"
#include "tilec/backends/rocm/intrin_emitters.h"

namespace tilec::rocm {
namespace {

using namespace script;

constexpr int64_t kSmallTile = 16;

struct EmitterValue final : Thing {
  std::string type_name() const override { return "emitter"; }
  const IntrinEmitter& base() const {
    return *std::visit([](const IntrinEmitter& either) { return &either; }, *emitter);
  }

  std::optional<std::variant<MatrixCoreIntrinEmitter, WMMAIntrinEmitter>> emitter;
};

const EmitterValue& self_of(Args args) { return *args["self"].as<EmitterValue>(); }

Value load_a(Evaluator& ev, Args args) {
  self_of(args).base().ldmatrix_a(ev.builder(), args.buffer("A_local_buf"), args.tile("A_shared_buf"), args.expr("ki"),
                                  args.expr_or("rk", 0), args.expr_or("pid_m", 0));
  return {};
}

Value load_b(Evaluator& ev, Args args) {
  self_of(args).base().ldmatrix_b(ev.builder(), args.buffer("B_local_buf"), args.tile("B_shared_buf"), args.expr("ki"),
                                  args.expr_or("rk", 0), args.expr_or("pid_n", 0));
  return {};
}

/// `k_inner` picks a step out of operands that are fragments, and means nothing for local arrays.
Value multiply(Evaluator& ev, Args args) {
  const Buffer a = args.buffer("A_local_buf");
  const Buffer b = args.buffer("B_local_buf");
  const Buffer c = args.buffer("C_local_buf");
  const auto& either = *self_of(args).emitter;
  if (const auto* cdna = std::get_if<MatrixCoreIntrinEmitter>(&either)) cdna->mfma(ev.builder(), a, b, c);
  if (const auto* rdna = std::get_if<WMMAIntrinEmitter>(&either)) rdna->wmma(ev.builder(), a, b, c);
  return {};
}

Value store(Evaluator& ev, Args args) {
  self_of(args).base().stmatrix(ev.builder(), args.buffer("C_local_buf"), args.tile("C_buf"), args.expr_or("pid_m", 0),
                                args.expr_or("pid_n", 0));
  return {};
}

Value fragment_layout(Evaluator& ev, Args args) {
  throw ev.fail("{} is not supported yet: an emitter works on local arrays", args.callee)
      .help("use T.alloc_local with the emitter, or T.gemm with fragments");
}

constexpr Native kLoadA{"ldmatrix_a", "self A_local_buf A_shared_buf ki rk? pid_m? pid_n?", load_a};
constexpr Native kLoadB{"ldmatrix_b", "self B_local_buf B_shared_buf ki rk? pid_m? pid_n?", load_b};
constexpr Native kMultiply{"multiply", "self A_local_buf B_local_buf C_local_buf k_inner?", multiply};
constexpr Native kStore{"stmatrix", "self C_local_buf C_buf pid_m? pid_n?", store};
constexpr Native kFragmentLayout{"fragment_layout", "* **", fragment_layout};

/// That of a `tvm.target.Target`, a dict or a string such as "hip -mcpu=gfx942", or else that of the compilation or of
/// this machine.
std::string arch_of(Evaluator& ev, Args args, bool is_wmma) {
  const std::string text = args.has("target") ? ev.str(args["target"]) : "";
  if (const size_t start = text.find("gfx"); start != std::string::npos)
    return text.substr(start, text.find_first_not_of("0123456789abcdef", start + 3) - start);
  std::optional<Target> target = ev.target();
  try {
    if (!target) target = device_target(0);
  } catch (const Unavailable&) {
    return {};
  }
  return target->has(is_wmma ? "wmma" : "mfma") ? target->arch : "";
}

WarpTileOptions options_of(Evaluator& ev, Args args, bool is_wmma) {
  const WarpTileOptions usual;
  WarpTileOptions options{args.dtype("a_dtype", usual.a_dtype),
                          args.dtype("b_dtype", usual.b_dtype),
                          args.dtype("accum_dtype", usual.accum_dtype),
                          args.flag("a_transposed"),
                          args.flag("b_transposed"),
                          args.integer("block_row_warps", usual.block_row_warps),
                          args.integer("block_col_warps", usual.block_col_warps),
                          args.integer("warp_row_tiles", usual.warp_row_tiles),
                          args.integer("warp_col_tiles", usual.warp_col_tiles),
                          args.integer("chunk", usual.chunk),
                          args.integer("k_pack", usual.k_pack)};
  options.thread_var = args.expr_or("thread_var", {});
  options.arch = arch_of(ev, args, is_wmma);
  if (is_wmma) return options;
  options.is_m_first = args.flag("is_m_first");
  if (args.integer("reduce_k", 1) != 1 || args.integer("num_elems_per_byte", 1) != 1)
    throw ev.fail("reduce_k and num_elems_per_byte are not supported yet");
  if (args.has("mfma_shape")) options.mfma_shape = constant_extents(ev.to_exprs(args["mfma_shape"]));
  return options;
}

template <class Emitter, bool ReadsShuffled = false>
Value make_emitter(Evaluator& ev, Args args) {
  constexpr bool kIsWmma = std::is_same_v<Emitter, WMMAIntrinEmitter>;
  WarpTileOptions options = options_of(ev, args, kIsWmma);
  if (!kIsWmma) options.b_preshuffle = args.flag("b_preshuffle");
  if (ReadsShuffled) options.a_preshuffle = args.flag("a_preshuffle");
  auto* self = ev.make<EmitterValue>();
  self->emitter = Emitter(options);
  const IntrinEmitter& emitter = self->base();
  NamedValues members{{"a_dtype", options.a_dtype},
                      {"b_dtype", options.b_dtype},
                      {"accum_dtype", options.accum_dtype},
                      {"a_transposed", options.a_transposed},
                      {"b_transposed", options.b_transposed},
                      {"block_row_warps", options.block_row_warps},
                      {"block_col_warps", options.block_col_warps},
                      {"warp_row_tiles", options.warp_row_tiles},
                      {"warp_col_tiles", options.warp_col_tiles},
                      {"chunk", options.chunk},
                      {"k_pack", options.k_pack},
                      {"M_DIM", emitter.micro_size()},
                      {"N_DIM", emitter.micro_size()},
                      {"WARP_SIZE", kIsWmma ? 32 : 64},
                      {"micro_size_x", emitter.micro_size()},
                      {"micro_size_y", emitter.micro_size()},
                      {"micro_size_k", emitter.micro_size_k()},
                      {"warp_rows", emitter.warp_rows()},
                      {"warp_cols", emitter.warp_cols()},
                      {"threads", emitter.threads()},
                      {"local_size_a", emitter.local_size_a()},
                      {"local_size_b", emitter.local_size_b()},
                      {"local_size_out", emitter.local_size_out()}};
  const auto add_method = [&](const std::string& name, const Native& native) {
    members.emplace_back(name, ev.bound(ev.builtin(native, name), {self}));
  };
  const std::string unit = kIsWmma ? "wmma" : "mfma";
  add_method("ldmatrix_a", kLoadA);
  add_method("ldmatrix_b", kLoadB);
  add_method(unit, kMultiply);
  add_method("stmatrix", kStore);
  add_method("make_" + unit + "_load_layout", kFragmentLayout);
  add_method("make_" + unit + "_store_layout", kFragmentLayout);
  return ev.record(std::string(args.short_name()), std::move(members));
}

/// The row and column that a register of a lane holds of a tile that MatrixCoreIntrinEmitter computes.
template <int64_t Size>
Value store_index_map(Evaluator& ev, Args args) {
  const Expr lane = args.expr("thread_id");
  const Expr reg = args.expr("local_id");
  const Expr within = Size == kSmallTile ? reg : floordiv(reg, 4) * 8 + floormod(reg, 4);
  return ev.tuple({ev.size(floormod(lane, Size)), ev.size(floordiv(lane, Size) * 4 + within)});
}

Value micro_size(Evaluator& ev, Args args) {
  return ev.tuple({kSmallTile, kSmallTile, bits_of(args.dtype("dtype")) == 8 ? 32 : 16});
}

constexpr Native kNames[] = {
    {"MatrixCoreIntrinEmitter",
     "a_dtype? b_dtype? accum_dtype? a_transposed? b_transposed? block_row_warps? block_col_warps? warp_row_tiles? "
     "warp_col_tiles? chunk? reduce_k? num_elems_per_byte? k_pack? is_m_first? b_preshuffle? thread_var? target? "
     "mfma_shape?",
     make_emitter<MatrixCoreIntrinEmitter>},
    {"MatrixCorePreshuffleIntrinEmitter",
     "a_dtype? b_dtype? accum_dtype? a_transposed? b_transposed? block_row_warps? block_col_warps? warp_row_tiles? "
     "warp_col_tiles? chunk? reduce_k? num_elems_per_byte? k_pack? is_m_first? a_preshuffle? b_preshuffle? thread_var? "
     "target? mfma_shape?",
     make_emitter<MatrixCoreIntrinEmitter, true>},
    {"WMMAIntrinEmitter",
     "a_dtype? b_dtype? accum_dtype? a_transposed? b_transposed? block_row_warps? block_col_warps? warp_row_tiles? "
     "warp_col_tiles? chunk? k_pack? thread_var? target?",
     make_emitter<WMMAIntrinEmitter>},
    // A hint, as other layouts of shared memory are.
    {"make_mfma_swizzle_layout", "shared_buf vecSize?",
     [](Evaluator& ev, Args) -> Value { return ev.make<LayoutValue>(); }},
    {"mfma_store_index_map", "thread_id local_id", store_index_map<kSmallTile>},
    {"mfma_store_index_map_32x32", "thread_id local_id", store_index_map<2 * kSmallTile>},
    {"get_mma_micro_size", "dtype", micro_size},
};

}  // namespace

void register_emitter_names() { register_native_names("rocm", kNames); }

}  // namespace tilec::rocm
