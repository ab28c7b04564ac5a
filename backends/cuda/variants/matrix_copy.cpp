#include <bit>

#include "backends/cuda/variants/variants.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "passes/alignment.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/layout/layout_exprs.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

constexpr int64_t kMatrixRows = 8;
constexpr int64_t kMatrixRowBytes = 16;
constexpr int64_t kMostMatrices = 4;

/// Whether `digits` start with `prefix`, of which the last may be the lower part of a longer digit.
bool starts_with(const std::vector<Digit>& digits, const std::vector<Digit>& prefix) {
  if (digits.size() < prefix.size() || !std::equal(prefix.begin(), prefix.end() - 1, digits.begin())) return false;
  const Digit& last = digits[prefix.size() - 1];
  return last.axis == prefix.back().axis && last.stride == prefix.back().stride &&
         last.radix % prefix.back().radix == 0;
}

/// The largest power of two at which the register numbers can be cut into a lower and an upper digit.
int64_t even_registers(const FragmentLayout& layout) {
  int64_t count = 1;
  for (const Digit& digit : layout.registers()) {
    count *= digit.radix & -digit.radix;
    if (!std::has_single_bit(static_cast<uint64_t>(digit.radix))) break;
  }
  return count;
}

/// A copy between a fragment and shared memory. Each word of a warp's registers is a matrix of 8 rows of 16 bytes, and
/// one instruction moves a block of two or four such matrices.
class MatrixCopy {
 public:
  MatrixCopy(const Copy& copy, const Site& site)
      : site_(site),
        loads_(is_shared(copy.src->buffer->scope)),
        held_(loads_ ? copy.dst : copy.src),
        tile_(loads_ ? copy.src : copy.dst),
        layout_(*held_->buffer->layout),
        in_a_word_(std::max(4 / bytes_of(tile_->buffer->dtype), 1)),
        matrices_(std::min(even_registers(layout_) / in_a_word_, kMostMatrices)) {}

  Verdict has_matrices() const {
    const int bytes = bytes_of(tile_->buffer->dtype);
    if (loads_ ? bytes > 4 : bytes != 2) return Verdict::no(loads_ ? "" : "its elements are not 16 bits wide");
    const bool is_tiled = layout_.rank() == 2 && matrices_ > 1 && (has_words_along(1) || is_transposed());
    if (is_tiled && (loads_ || layout_.replicas() == 1) && layout_.thread_count() == site_.thread_count &&
        site_.first_thread % kWarpSize == 0 && !layout_.is_padded())
      return Verdict::yes();
    return Verdict::no(loads_ ? "" : fmt::format("'{}' is not laid out as an accumulator", held_->buffer->name));
  }

  Verdict is_whole_blocks() const {
    bool fits = all_constant(held_->mins) && all_constant(held_->extents) && constant_of(tile_->extents.back()) != 1 &&
                (is_whole(held_) || cuts_between_blocks());
    for (const Region& region : {held_, tile_}) {
      if (!fits) break;
      const Exprs last = element_of(region, {held_->extents[0] - 1, held_->extents[1] - 1});
      fits = site_.proves(logical_and(in_bounds(region->buffer, region->mins), in_bounds(region->buffer, last)));
    }
    const int64_t row_length = kMatrixRowBytes / bytes_of(tile_->buffer->dtype);
    fits = fits && is_aligned_in_every_row(tile_->buffer, tile_->mins.back(), row_length, *site_.facts);
    return fits ? Verdict::yes() : Verdict::no("it is not made of aligned blocks of 8 rows of 16 bytes");
  }

  Stmt lower() const {
    const Buffer registers = site_.registers(held_->buffer);
    const int64_t count = matrices_ * in_a_word_;
    const Expr lane = floormod(site_.thread, kWarpSize);
    const Expr leader = floordiv(site_.thread, kWarpSize) * kWarpSize;
    const Exprs within =
        element_in(layout_, layout_.first_thread(), floormod(floordiv(lane, kMatrixRows), matrices_) * in_a_word_);
    return Unordered{unrolled("block", layout_.register_count() / count, [&](const Expr& block) {
      Exprs corner = element_in(layout_, leader, block * count);
      Expr is_wanted = make_bool(true);
      for (size_t axis = 0; axis < 2; ++axis) {
        corner[axis] = corner[axis] - held_->mins[axis];
        is_wanted = logical_and(is_wanted, logical_and(corner[axis] >= 0, corner[axis] < held_->extents[axis]));
      }
      const Buffer moved = temporary("moved", {count}, tile_->buffer->dtype, Scope::Local);
      const Stmt convert = loop("v", count, LoopKind::Vectorized, [&](const Expr& v) {
        const Exprs reg{block * count + v};
        return loads_ ? store(registers, reg, load(moved, {v})) : store(moved, {v}, load(registers, reg));
      });
      const Expr row =
          address(tile_->buffer,
                  element_of(tile_, {corner[0] + within[0] + floormod(lane, kMatrixRows), corner[1] + within[1]}));
      const Expr words = address(moved, {0});
      const Stmt move = perform(loads_ ? "ldmatrix" : "stmatrix",
                                {loads_ ? words : row, loads_ ? row : words, matrices_, make_bool(is_transposed())});
      return only_if(is_wanted, seq({Alloc{moved}, loads_ ? move : convert, loads_ ? convert : move}));
    })};
  }

 private:
  bool has_words_along(int axis) const {
    return starts_with(layout_.threads(), {{axis, 4, in_a_word_}, {1 - axis, kMatrixRows, 1}}) &&
           (in_a_word_ == 1 || starts_with(layout_.registers(), {{axis, in_a_word_, 1}}));
  }

  bool is_transposed() const { return in_a_word_ == 2 && has_words_along(0); }

  /// Whether blocks are boxes without gaps, each of which is wholly inside the region or wholly outside.
  bool cuts_between_blocks() const {
    const int64_t count = matrices_ * in_a_word_;
    const std::vector<int64_t> last = *layout_.element_at(layout_.first_thread() + kWarpSize - 1, count - 1);
    const auto is_cut_evenly = [&](size_t axis) {
      return *constant_of(held_->mins[axis]) % (last[axis] + 1) == 0 &&
             *constant_of(held_->extents[axis]) % (last[axis] + 1) == 0;
    };
    return (last[0] + 1) * (last[1] + 1) == kWarpSize * count && is_cut_evenly(0) && is_cut_evenly(1);
  }

  const Site& site_;
  bool loads_;
  Region held_;
  Region tile_;
  const FragmentLayout& layout_;
  int64_t in_a_word_;
  int64_t matrices_;  ///< in a block
};

template <bool Loads>
Verdict joins_fragment_and_tile(const Copy& copy, const Site& /*site*/) {
  const Buffer& held = (Loads ? copy.dst : copy.src)->buffer;
  const Buffer& tile = (Loads ? copy.src : copy.dst)->buffer;
  return held->layout && is_shared(tile->scope) && !copy.async ? Verdict::yes() : Verdict::no({});
}

}  // namespace

void add_matrix_copies(Dispatcher& table) {
  const Predicate matrices = predicate(
      "accumulator-layout", +[](const Copy& copy, const Site& site) { return MatrixCopy(copy, site).has_matrices(); });
  const Predicate blocks = predicate(
      "whole-blocks", +[](const Copy& copy, const Site& site) { return MatrixCopy(copy, site).is_whole_blocks(); });
  const auto lower = lowering(+[](const Copy& copy, const Site& site) { return MatrixCopy(copy, site).lower(); });
  table.add({.primitive = "copy",
             .target_kind = "cuda",
             .name = "cuda.ldmatrix",
             .priority = 20,
             .when = {predicate("shared-to-fragment", joins_fragment_and_tile<true>), matrices, blocks},
             .lower = lower});
  table.add({.primitive = "copy",
             .target_kind = "cuda",
             .name = "cuda.stmatrix",
             .priority = 20,
             .when = {predicate("fragment-to-shared", joins_fragment_and_tile<false>), needs_feature("stmatrix"),
                      matrices, blocks},
             .lower = lower});
}

}  // namespace tilec::cuda
