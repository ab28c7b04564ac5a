#include "backends/cuda/variants/tile_product.h"

#include "backends/cuda/ops/intrinsics.h"
#include "backends/cuda/ops/tile_level.h"
#include "backends/cuda/variants/tcgen05_descriptors.h"
#include "backends/cuda/variants/variants.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "backends/cuda/variants/wgmma_gemm.h"
#include "passes/build.h"
#include "passes/layout/placement.h"
#include "src/dispatch/tile_op.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

constexpr int64_t kMostColumns = 256;

Address moved(Address place, const Expr& rows, const Expr& columns) {
  Expr& row = place.indices[place.indices.size() - 2];
  row = row + rows;
  place.indices.back() = place.indices.back() + columns;
  return place;
}

/// The `.kind` of the instruction, or empty.
std::string kind_of(const TileProduct& product) {
  const DType a = product.type_of(product.a);
  const DType b = product.type_of(product.b);
  const DType c = product.c.buffer->dtype;
  if (c == DType::Int32) return is_int(a) && is_int(b) && bits_of(a) == 8 && bits_of(b) == 8 ? "i8" : "";
  if (c != DType::Float32) return {};
  if (is_float8(a) && is_float8(b)) return product.scales.empty() ? "f8f6f4" : "mxf8f6f4.block_scale";
  if (a != b) return {};
  if (!product.scales.empty()) {
    if (a != DType::Float4E2M1) return {};
    return product.scales[0].depth == kFinestScaleDepth ? "mxf4nvf4.block_scale.block16" : "mxf4.block_scale.block32";
  }
  return a == DType::Float32 ? "tf32" : a == DType::Float16 || a == DType::BFloat16 ? "f16" : "";
}

/// The columns that one instruction computes: the most that divide the tile and suit B's panels, or 0.
int64_t instruction_width(const TileProduct& product) {
  const int64_t blocks = product.by_pair ? 2 : 1;
  const bool takes_eight = strip_rows(product.m) == 64 && bytes_of(product.b.buffer->dtype) > 1;
  const int64_t unit = product.by_pair ? 32 : takes_eight ? 8 : 16;
  const int64_t panel = product.transpose_b ? 1 : product.b.buffer->shared_layout.panel;
  for (int64_t width = kMostColumns; width > 0; width -= unit) {
    const bool divides = product.by_pair || !product.scales.empty() ? width == product.n : product.n % width == 0;
    if (divides && width / blocks % panel == 0) return width;
  }
  return 0;
}

std::string obstacle_in_shared(const Address& place, DType dtype, bool is_mn_major, const Site& site) {
  const Buffer& buffer = place.buffer;
  const SharedLayout& layout = buffer->shared_layout;
  if (!is_shared(buffer->scope)) return fmt::format("'{}' is not in shared memory", buffer->name);
  if (is_mn_major && bits_of(dtype) != 8 && bits_of(dtype) != 16)
    return fmt::format("'{}' would have to be transposed, which needs a type of 8 or 16 bits", buffer->name);
  if (layout.is_row_major() || layout != bank_friendly_layout(*buffer) ||
      buffer->alignment < swizzle_alignment(*buffer))
    return fmt::format("'{}' is not swizzled", buffer->name);
  const bool is_aligned =
      rows_of(buffer) % 8 == 0 && site.proves_multiple(place.indices[place.indices.size() - 2], 8) &&
      site.proves_multiple(place.indices.back(), is_mn_major ? layout.panel : kDepthBytes / bytes_of(buffer->dtype));
  return is_aligned ? "" : fmt::format("the region of '{}' does not start on a core matrix", buffer->name);
}

std::string obstacle_in_tensor_memory(const Address& place, int64_t rows, int64_t unit, const Site& site) {
  const bool is_aligned = strip_rows(rows_of(place.buffer)) == strip_rows(rows) &&
                          site.proves_multiple(place.indices[place.indices.size() - 2], strip_rows(rows)) &&
                          site.proves_multiple(place.indices.back(), unit);
  return is_aligned ? ""
                    : fmt::format(
                          "the region of '{}' must have all the lanes of its rows, and start on a "
                          "multiple of {} columns",
                          place.buffer->name, unit);
}

Expr descriptor_of(const Buffer& tile, bool is_mn_major, int64_t lines) {
  const int64_t size = bytes_of(tile->dtype);
  const OperandForm form{tile->shared_layout.panel * size, rows_of(tile), is_mn_major,
                         is_mn_major ? kDepthBytes / size : lines, is_mn_major ? lines * size : kDepthBytes};
  return constant({DType::UInt64, operand_descriptor(form)});
}

Verdict is_tcgen05_enabled(const Gemm& gemm, const Site& site) {
  if (!site.target().has(kTensorMemory)) return Verdict::no(gemm.dispatch.empty() ? "" : "it needs sm_100a");
  if (gemm.async && gemm.dispatch.empty()) return Verdict::no({});
  if (gemm.a->buffer->dtype == DType::Float32) return Verdict::no("it would truncate float32 operands, not round them");
  return site.context.enabled("tl.disable_wgmma") ? Verdict::no("TL_DISABLE_WGMMA is set") : Verdict::yes();
}

Verdict fits_tensor_memory(const Gemm& gemm, const Site& site) {
  const GemmShape shape(gemm);
  std::string obstacle =
      obstacle_to_tensor_copy(shape.m, shape.n, gemm.c->buffer->dtype, {site.first_thread, site.thread_count});
  if (obstacle.empty()) obstacle = obstacle_to_tcgen05(TileProduct(gemm), site);
  if (!obstacle.empty()) return Verdict::no(obstacle);
  const Buffer& a = gemm.a->buffer;
  const int64_t columns = tensor_columns(gemm.c->buffer) + (is_shared(a->scope) ? 0 : tensor_columns(a));
  return columns <= kTensorColumns ? Verdict::yes()
                                   : Verdict::no(fmt::format("it needs {} columns of tensor memory", columns));
}

GemmLayouts tcgen05_layouts(const Gemm& gemm, const Site& site) {
  const GemmShape shape(gemm);
  const ThreadRange threads{site.first_thread, site.thread_count};
  return {tensor_copy_layout(shape.m, shape.n, gemm.c->buffer->dtype, threads),
          tensor_copy_layout(shape.m, shape.k, gemm.a->buffer->dtype, threads)};
}

Stmt lower_tcgen05(const Gemm& /*gemm*/, const Site& /*site*/) {
  throw error({}, "this gemm needs PlaceAccumulators to have run");
}

}  // namespace

const Gemm* as_tensor_memory_gemm(const Object& stmt) {
  const auto* gemm = stmt.as<Gemm>();
  return gemm != nullptr && gemm->dispatch == kTcgen05Variant ? gemm : nullptr;
}

Stmt hold_shared_operands(const Gemm& gemm) {
  return seq({is_shared(gemm.a->buffer->scope) ? hold(gemm.a->buffer) : Stmt(), hold(gemm.b->buffer)});
}

TileProduct::TileProduct(const Call& applied) {
  const size_t skipped = applied.args.size() > kDepthStart ? kScaleArguments : 0;
  const auto place = [&](size_t arg) {
    const Address& element = *applied.args[arg].as<Address>();
    if (element.indices.size() < 2) throw error({}, "'{}' is not a matrix", element.buffer->name);
    return element;
  };
  const auto number = [&](GemmArgument arg) { return immediate(applied, skipped + arg); };
  std::tie(a, b, c) = std::tuple(place(skipped + kGemmA), place(skipped + kGemmB), place(skipped + kGemmC));
  std::tie(m, n, k) = std::tuple(number(kGemmM), number(kGemmN), number(kGemmK));
  transpose_a = number(kTransposeA) != 0;
  transpose_b = number(kTransposeB) != 0;
  by_pair = number(kByPair) != 0;
  clear = cast(DType::Bool, applied.args[skipped + kClear]);
  if (skipped == 0) return;
  scales = {{place(0), number(kScaleDepthOfA)}, {place(1), number(kScaleDepthOfB)}};
  depth_start = cast(DType::Int32, applied.args[skipped + kDepthStart]);
}

TileProduct::TileProduct(const Gemm& gemm)
    : a{gemm.a->buffer, gemm.a->mins},
      b{gemm.b->buffer, gemm.b->mins},
      c{gemm.c->buffer, gemm.c->mins},
      m(GemmShape(gemm).m),
      n(GemmShape(gemm).n),
      k(GemmShape(gemm).k),
      transpose_a(gemm.transpose_a),
      transpose_b(gemm.transpose_b),
      clear(gemm.clear_accum) {}

Stmt TileProduct::as_op() const {
  return perform("tcgen05_gemm",
                 {a, b, c, m, n, k, make_bool(transpose_a), make_bool(transpose_b), make_bool(by_pair), clear});
}

DType TileProduct::type_of(const Address& operand) const {
  return !scales.empty() && operand.buffer->dtype == DType::UInt8 ? DType::Float4E2M1 : operand.buffer->dtype;
}

int64_t TileProduct::step_depth() const { return kDepthBytes * 8 / bits_of(type_of(a)); }

std::string TileProduct::obstacle_to_scales(const Site& site) const {
  if (!kind_of(*this).starts_with("mx"))
    return "block scales need operands of float8 or float4, and a float32 accumulator";
  for (const Scales& side : scales) {
    if (bits_of(side.place.buffer->dtype) != 32)
      return fmt::format("'{}' must hold four scales in each word", side.place.buffer->name);
    if (!is_four_bit(type_of(a))) {
      if (side.depth < 32 || side.depth % 32 != 0) return "a scale of float8 operands covers a multiple of 32 elements";
    } else if (side.depth != scales[0].depth || (side.depth != 32 && side.depth != kFinestScaleDepth)) {
      return "the scales of float4 operands both cover 16 elements, or both 32";
    }
  }
  return site.proves_multiple(depth_start, step_depth())
             ? ""
             : fmt::format("k_start is not known to be a multiple of {}", step_depth());
}

std::string obstacle_to_tcgen05(const TileProduct& product, const Site& site) {
  const DType a = product.type_of(product.a);
  const DType b = product.type_of(product.b);
  const std::string kind = kind_of(product);
  if (kind.empty() || (kind == "i8" && !site.target().has("tcgen05 on integers"))) {
    return fmt::format("tcgen05 on {} is not used for {} x {} into {}", site.target().arch, name_of(a), name_of(b),
                       name_of(product.c.buffer->dtype));
  }
  if (product.m % 64 != 0 || product.k % product.step_depth() != 0 || product.m * product.n * product.k <= 0)
    return fmt::format("{}x{}x{} is not a multiple of 64x8x{}", product.m, product.n, product.k, product.step_depth());
  if (product.m != 128 && (product.by_pair || !product.scales.empty()))
    return "with block scales, or in a pair of blocks, each block has 128 rows";
  const bool a_is_shared = is_shared(product.a.buffer->scope);
  if (!a_is_shared && (product.transpose_a || !product.scales.empty()))
    return "an operand in tensor memory can be neither transposed nor scaled";
  std::vector<std::string> obstacles{a_is_shared
                                         ? obstacle_in_shared(product.a, a, product.transpose_a, site)
                                         : obstacle_in_tensor_memory(product.a, product.m, product.step_depth(), site),
                                     obstacle_in_shared(product.b, b, !product.transpose_b, site),
                                     obstacle_in_tensor_memory(product.c, product.m, 8, site),
                                     product.scales.empty() ? "" : product.obstacle_to_scales(site)};
  for (const TileProduct::Scales& side : product.scales)
    obstacles.push_back(obstacle_in_tensor_memory(side.place, 128, 4, site));
  for (const std::string& obstacle : obstacles) {
    if (!obstacle.empty()) return obstacle;
  }
  if (product.transpose_a && strip_rows(product.m) % product.a.buffer->shared_layout.panel != 0)
    return "the rows of an instruction do not fill the panels of A";
  return instruction_width(product) > 0 ? ""
                                        : fmt::format("no instruction suits {} columns and the panels of B", product.n);
}

Stmt tcgen05_instructions(const TileProduct& product, FunctionRef<TensorPlace(const Address&)> locate) {
  const int64_t height = strip_rows(product.m);
  const int64_t width = instruction_width(product);
  const int64_t blocks = product.by_pair ? 2 : 1;
  InstructionForm form{product.type_of(product.a), product.type_of(product.b), height * blocks, width,
                       product.transpose_a,        !product.transpose_b};
  if (!product.scales.empty())
    form.scale = product.scales[0].depth == kFinestScaleDepth ? DType::Float8E4M3 : DType::Float8E8M0;

  const auto instruction = [&](const Expr& step, const Expr& row, const Expr& column) {
    const Expr k = step * (kDepthBytes / bytes_of(product.a.buffer->dtype));
    const Address a = product.transpose_a ? moved(product.a, k, row) : moved(product.a, row, k);
    const Address b = product.transpose_b ? moved(product.b, column, k) : moved(product.b, k, column);
    const TensorPlace d = locate(moved(product.c, row, column));
    const TensorPlace left =
        is_shared(a.buffer->scope) ? TensorPlace{a, descriptor_of(a.buffer, product.transpose_a, height)} : locate(a);
    Expr descriptor = make_int(DType::UInt32, instruction_descriptor(form));
    std::vector<TensorPlace> scales;
    for (const TileProduct::Scales& side : product.scales) {
      const Expr index =
          floordiv(floormod(product.depth_start, 4 * side.depth) + step * product.step_depth(), side.depth);
      const int64_t lines = scales.empty() ? product.m : product.n;
      descriptor =
          descriptor | cast(DType::UInt32, floormod(index, 4) << (scales.empty() ? kScaleByteOfA : kScaleByteOfB));
      scales.push_back(locate(moved(side.place, 0, floordiv(index, 4) * ((lines + 127) / 128 * 4))));
    }
    Exprs args{d.buffer,
               left.buffer,
               b,
               d.address,
               left.address,
               descriptor_of(b.buffer, !product.transpose_b, width / blocks),
               descriptor,
               logical_or(step > 0, logical_not(product.clear)),
               make_string(kind_of(product)),
               blocks};
    if (scales.empty()) return perform("tcgen05_product", args);
    args.insert(args.end(), {scales[0].buffer, scales[1].buffer, scales[0].address, scales[1].address});
    return perform("tcgen05_scaled_product", args);
  };
  return unrolled("ki", product.k / product.step_depth(), [&](const Expr& step) {
    return unrolled("mi", product.m / height, [&](const Expr& strip) {
      return unrolled("ni", product.n / width,
                      [&](const Expr& part) { return instruction(step, strip * height, part * width); });
    });
  });
}

void add_tcgen05_gemm(Dispatcher& table) {
  table.add({.primitive = "gemm",
             .target_kind = "cuda",
             .name = kTcgen05Variant,
             .priority = 40,
             .when = {predicate("enabled", is_tcgen05_enabled), predicate("tensor-memory", fits_tensor_memory)},
             .lower = lowering(lower_tcgen05),
             .layouts = tcgen05_layouts});
}

}  // namespace tilec::cuda
