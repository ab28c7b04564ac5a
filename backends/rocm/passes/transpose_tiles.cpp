#include <numeric>

#include "backends/rocm/passes/rocm_passes.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/layout/placement.h"
#include "passes/schedule/budget.h"
#include "src/analysis/accesses.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec::rocm {
namespace {

/// The bytes of a thread's loads and of its stores, the best first.
constexpr std::pair<int64_t, int64_t> kBlockSides[] = {{16, 8}, {16, 4}, {8, 4}};
constexpr int64_t kNarrowBytes = 8;
constexpr int64_t kBankRowBytes = 128;
constexpr int64_t kLargestAlignment = 2048;
/// With shorter rows, the transposing stores would fight over the banks.
constexpr int64_t kLeastDepthBytes = 64;
constexpr int64_t kMostBytesPerThread = 256;

/// Gives each thread blocks of a few rows by one wide load. Neighbours go down the depth, so that their stores to the
/// transposed tile are adjacent. Registers run along a row of the block, or else down a column.
std::optional<FragmentLayout> in_blocks(const Buffer& tile, const FragmentLayout& loop, bool by_rows) {
  const std::vector<int64_t> shape = constant_extents(tile->shape);
  const int64_t element = bytes_of(tile->dtype);
  const int64_t threads = loop.thread_count();
  if (bytes_of(tile) > kMostBytesPerThread * threads) return std::nullopt;
  for (const auto& [load_bytes, store_bytes] : kBlockSides) {
    const int64_t width = load_bytes / element;
    const int64_t height = store_bytes / element;
    const int64_t down = std::gcd(shape[0] / height, threads);
    const int64_t across = threads / down;
    if (shape[0] % height != 0 || shape[1] % (width * across) != 0) continue;
    std::vector<Digit> registers{{1, width, 1},
                                 {0, height, 1},
                                 {0, shape[0] / (height * down), height * down},
                                 {1, shape[1] / (width * across), width * across}};
    if (!by_rows) std::swap(registers[0], registers[1]);
    return FragmentLayout(shape, {{0, down, height}, {1, across, width}}, registers, loop.first_thread());
  }
  return std::nullopt;
}

bool names_whole(const Region& region, const Buffer& buffer) {
  return region->buffer.same_as(buffer) && is_whole(region);
}

/// Transposes one shared tile of a kernel, if every use of it allows that.
class Transposer {
 public:
  Transposer(const Stmt& kernel, Buffer tile, FunctionRef<bool(int64_t bytes)> claim_padding)
      : kernel_(kernel), tile_(std::move(tile)), claim_padding_(claim_padding) {}

  /// Null if it is left alone.
  Stmt run() {
    const bool is_candidate = tile_->shape.size() == 2 && tile_->strides.empty() && bytes_of(tile_->dtype) <= 2 &&
                              constant_extents(tile_->shape)[0] * bytes_of(tile_->dtype) >= kLeastDepthBytes;
    const auto is_multiplied = [&](const Object& node) {
      return node.kind() == NodeKind::Gemm && mentions(node, tile_);
    };
    if (!is_candidate || has_view(tile_) || !contains(kernel_, is_multiplied)) return {};
    BufferNode fields = *tile_;
    std::swap(fields.shape[0], fields.shape[1]);
    lay_out(fields);
    fields.alignment = swizzle_alignment(fields);
    transposed_ = Buffer(std::move(fields), tile_.span());

    int64_t reads = 0;
    int64_t writes = 0;
    for_each<Gemm>(kernel_, [&](const Gemm& gemm, const Object& op) { reads += replace_gemm(gemm, op); });
    for_each<Copy>(kernel_, [&](const Copy& copy, const Object& op) { writes += replace_copy(copy, op) ? 1 : 0; });
    if (reads == 0 || reads + writes != count_accesses(tile_)) return {};
    for_each<Alloc>(kernel_, [&](const Alloc& alloc, const Object& node) {
      if (alloc.buffer.same_as(tile_)) replaced_[node.get()] = Stmt(Alloc{transposed_}, node.span());
    });
    return substitute(substitute(kernel_, replaced_), relaid_);
  }

 private:
  /// The usual swizzle moves pieces of 16 bytes within a row. It cannot part the narrower reads that go with an A in
  /// registers, nor the stores to rows that fill only some of the banks.
  void lay_out(BufferNode& fields) const {
    const auto reads_narrow = [&](const Object& node) {
      const auto* gemm = node.as<Gemm>();
      return gemm != nullptr && gemm->b->buffer.same_as(tile_) && gemm->a->buffer->scope == Scope::Fragment;
    };
    const auto is_on_cdna = [](const Object& node) {
      return node.as<Gemm>() != nullptr && node.as<Gemm>()->dispatch == "rocm.mfma";
    };
    fields.shared_layout = bank_friendly_layout(fields);
    if (!contains(kernel_, is_on_cdna)) return;  // RDNA has too few registers for the addresses of narrow reads
    const int64_t element = bytes_of(fields.dtype);
    const bool fills_banks = *constant_of(fields.shape[1]) * element % kBankRowBytes == 0;
    if (!fills_banks && claim_padding_(*constant_of(fields.shape[0]) * kNarrowBytes)) {
      fields.strides = {fields.shape[1] + kNarrowBytes / element, 1};
      fields.shared_layout = {};
    }
    if (fills_banks && contains(kernel_, reads_narrow))
      fields.shared_layout = {kBankRowBytes / element, kNarrowBytes / element, 1, kBankRowBytes / kNarrowBytes};
  }

  int64_t count_accesses(const Buffer& buffer) const {
    return std::ranges::count(accesses_of(kernel_), buffer->data.get(), &Access::storage);
  }

  bool has_view(const Buffer& buffer) const {
    return contains(kernel_, [&](const Object& node) {
      return node.as<View>() != nullptr && node.as<View>()->buffer->data.same_as(buffer->data);
    });
  }

  /// How many operands of a matrix-core gemm are the tile, with the depth down its columns.
  int replace_gemm(Gemm gemm, const Object& op) {
    if (!gemm.dispatch.starts_with("rocm.")) return 0;
    const bool is_a = gemm.transpose_a && names_whole(gemm.a, tile_);
    const bool is_b = !gemm.transpose_b && names_whole(gemm.b, tile_);
    if (is_a) std::tie(gemm.a, gemm.transpose_a) = std::pair(whole(transposed_), false);
    if (is_b) std::tie(gemm.b, gemm.transpose_b) = std::pair(whole(transposed_), true);
    if (is_a || is_b) replaced_[op.get()] = Stmt(std::move(gemm), op.span());
    return static_cast<int>(is_a) + static_cast<int>(is_b);
  }

  static Stmt fetch(Copy copy, const Region& registers, const FragmentLayout& layout, const Span& span) {
    copy.dst = registers;
    copy.loop_layout = layout;
    return {std::move(copy), span};
  }

  static bool is_plain_load(const Copy& copy) {
    return copy.src->buffer->scope == Scope::Global && !copy.async && copy.dispatch.empty();
  }

  /// Whether the copy fills the tile from global memory, at once or by way of registers that serve nothing else.
  bool replace_copy(const Copy& copy, const Object& op) {
    if (!names_whole(copy.dst, tile_) || !copy.loop_layout) return false;
    const auto layout = in_blocks(tile_, *copy.loop_layout, /*by_rows=*/true);
    const Buffer& source = copy.src->buffer;
    const bool is_prefetched = source->scope == Scope::Fragment && is_whole(copy.src) && source->shape.size() == 2;
    if (!layout || !(is_prefetched ? replace_fetches(source, *layout) : is_plain_load(copy))) return false;

    BufferNode fields =
        is_prefetched ? *source : *make_buffer(tile_->name + "_regs", tile_->shape, source->dtype, Scope::Fragment);
    fields.layout = layout;
    const Buffer relaid(std::move(fields), source.span());
    const Buffer& registers = is_prefetched ? source : relaid;
    Parallel turn = parallel_loop(
        tile_->shape, [&](const Exprs& at) { return store(transposed_, {at[1], at[0]}, load(registers, at)); });
    turn.loop_layout = in_blocks(tile_, *copy.loop_layout, /*by_rows=*/false);
    if (is_prefetched) relaid_[source.get()] = relaid;
    const Stmt loading = is_prefetched ? Stmt() : seq({Alloc{relaid}, fetch(copy, whole(relaid), *layout, op.span())});
    replaced_[op.get()] = with_default_span(seq({loading, turn}), op.span());
    return true;
  }

  bool replace_fetches(const Buffer& registers, const FragmentLayout& layout) {
    int64_t fetches = 0;
    for_each<Copy>(kernel_, [&](const Copy& copy, const Object& op) {
      const auto& loop = copy.loop_layout;
      const bool has_same_threads =
          loop && loop->first_thread() == layout.first_thread() && loop->thread_count() == layout.thread_count();
      if (!names_whole(copy.dst, registers) || !is_plain_load(copy) || !has_same_threads) return;
      replaced_[op.get()] = fetch(copy, copy.dst, layout, op.span());
      ++fetches;
    });
    return fetches + 1 == count_accesses(registers) && !has_view(registers);
  }

  const Stmt& kernel_;
  Buffer tile_;
  FunctionRef<bool(int64_t bytes)> claim_padding_;
  Buffer transposed_;
  Substitution replaced_;  ///< statements
  Substitution relaid_;    ///< fragments
};

/// Whether as many blocks, or two, fit on a compute unit if each takes that much more.
bool has_room(const PrimFunc& func, int64_t more_bytes, PassContext context) {
  const int64_t all = context.target.max_shared_bytes;
  context.target.max_shared_bytes = all / 2;
  context.target.max_shared_bytes = (fits_shared_memory(func, context) ? all / 2 : all) - more_bytes;
  return context.target.max_shared_bytes > 0 && fits_shared_memory(func, context);
}

PrimFunc transpose_all(const PrimFunc& func, PassContext& context) {
  Stmt body = func->body;
  int64_t padding = 0;
  for_each<Alloc>(func->body, [&](const Alloc& alloc, const Object&) {
    if (!is_shared(alloc.buffer->scope) || alloc.buffer->unordered) return;
    const auto claim_padding = [&](int64_t bytes) {
      const int64_t wanted = padding + bytes + kLargestAlignment;
      if (has_room(func, wanted, context)) padding = wanted;
      return padding == wanted;
    };
    const Stmt changed = Transposer(body, alloc.buffer, claim_padding).run();
    if (!changed) return;
    context.remark(alloc.buffer.span(),
                   fmt::format("'{}' is stored transposed, so that gemms read it in wide pieces", alloc.buffer->name));
    body = changed;
  });
  return with_body(func, body);
}

}  // namespace

/// A lane of a matrix core needs neighbours along the depth. Where those lie down the columns of a shared tile, each
/// would be a read of its own; so each thread turns small blocks of the tile in its registers, as it fills the tile.
Pass transpose_tiles() {
  return {.name = "TransposeTiles",
          .summary = "stores the shared operands of matrix cores with the depth along their rows",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function(transpose_all)};
}

}  // namespace tilec::rocm
