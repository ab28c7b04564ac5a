// Tile ops on logical elements: each reads its regions whole, computes, and writes its result whole.
#include <bit>

#include "src/interp/block.h"
#include "src/ir/arithmetic.h"
#include "src/ir/sparsity.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"

namespace tilec::interp {
namespace {

/// A Region with its starts and extents evaluated.
struct Box {
  int site;
  const Window* window;
  Extents mins;
  Extents extents;

  int64_t size() const { return product(0, extents.size()); }
  int64_t product(size_t begin, size_t end) const {
    int64_t count = 1;
    for (size_t axis = begin; axis < end; ++axis) count *= extents[axis];
    return count;
  }
};

/// The elements of a box, in row-major order.
using Tile = std::vector<Value>;

Poison either(Poison a, Poison b) { return a != 0 ? a : b; }

void cast_tile(Tile& tile, DType from, DType to) {
  if (from == to) return;
  for (Value& value : tile) value.bits = Scalar{from, value.bits}.cast(to).bits;
}

Value combine(Combiner op, DType dtype, Value a, Value b) {
  return {apply(binary_op_of(op), {dtype, a.bits}, {dtype, b.bits}).bits, either(a.poison, b.poison)};
}

/// Combines pairwise, which keeps the rounding error of a long sum small.
Value combine_all(Combiner op, DType dtype, const Value* values, int64_t count, int64_t stride) {
  if (count == 1) return values[0];
  const int64_t half = count / 2;
  return combine(op, dtype, combine_all(op, dtype, values, half, stride),
                 combine_all(op, dtype, values + half * stride, count - half, stride));
}

/// A gemm operand, row-major, in the type that sums are formed in.
template <class Number>
struct Matrix {
  Matrix(const Tile& tile, DType dtype, int64_t rows, int64_t columns, bool transposed)
      : values(tile.size()), row_poison(rows), column_poison(columns) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        const Value value = tile[transposed ? column * rows + row : row * columns + column];
        const Scalar scalar{dtype, value.bits};
        values[row * columns + column] =
            std::is_integral_v<Number> ? static_cast<Number>(scalar.as_int()) : static_cast<Number>(scalar.as_double());
        row_poison[row] = either(row_poison[row], value.poison);
        column_poison[column] = either(column_poison[column], value.poison);
      }
    }
  }

  std::vector<Number> values;
  std::vector<Poison> row_poison;
  std::vector<Poison> column_poison;
};

/// One run of a tile op, shared out among `lanes`.
class TileOp {
 public:
  TileOp(Block& block, const Instruction& instruction, const Lanes& lanes)
      : block_(block), instruction_(instruction), lanes_(lanes), threads_(lanes.list()) {}

  void run() {
    const Object& node = instruction_.node;
    if (const auto* fields = node.as<Copy>()) copy(*fields);
    if (node.as<Fill>() != nullptr) fill();
    if (const auto* fields = node.as<Gemm>()) gemm(*fields);
    if (const auto* fields = node.as<Reduce>()) reduce(*fields);
    if (const auto* fields = node.as<Scan>()) scan(*fields);
    if (const auto* fields = node.as<TileAtomic>()) atomic(*fields);
    if (node.as<Transpose>() != nullptr) transpose();
    if (node.as<Im2col>() != nullptr) im2col();
  }

 private:
  int64_t next_index() {
    const Operand& operand = instruction_.args[next_operand_++];
    require_defined(block_, operand, lanes_, instruction_.site, "is used as an index");
    return block_.registers.scalar(operand, threads_.front()).as_int();
  }

  Box next_box() {
    const int site = instruction_.site + boxes_++;
    Box box{site, block_.memory.site(site).window};
    for (size_t axis = 0; axis < box.window->shape.size(); ++axis) box.mins.push_back(next_index());
    for (size_t axis = 0; axis < box.window->shape.size(); ++axis) {
      box.extents.push_back(std::max<int64_t>(next_index(), 0));
    }
    return box;
  }

  Value last_operand() { return block_.registers.get(instruction_.args.back(), threads_.front()); }

  /// Calls `visit(n, accessor, byte)` for each element `n` of the box that lies within the buffer.
  template <class Visit>
  void for_each_element(const Box& box, Visit visit) {
    const Window& window = *box.window;
    Accessor who{
        .site = box.site, .checked = window.storage->scope != Scope::Fragment, .operation = operation_, .rank = rank_};
    Extents index(box.extents.size());
    size_t turn = 0;
    block_.steps += box.size();
    for (int64_t n = 0, size = box.size(); n < size; ++n) {
      uint64_t offset = 0;
      bool inside = true;
      for (size_t axis = 0; axis < index.size(); ++axis) {
        const uint64_t at = static_cast<uint64_t>(box.mins[axis]) + index[axis];
        inside &= at < static_cast<uint64_t>(window.shape[axis]);
        offset += at * window.strides[axis];
      }
      who.thread = threads_[turn];
      if (inside) visit(n, who, window.byte_of(static_cast<int64_t>(offset)));
      if (++turn == threads_.size()) turn = 0;
      advance_index(index, box.extents);
    }
  }

  Tile read(const Box& box, DType as) {
    Tile tile(box.size(), {box.window->padding});
    for_each_element(box, [&](int64_t n, const Accessor& who, int64_t byte) {
      tile[n].bits = 0;
      tile[n].poison = block_.memory.read(who, byte, &tile[n].bits, box.window->element_bytes);
    });
    cast_tile(tile, box.window->dtype, as);
    return tile;
  }

  void write(const Box& box, const Tile& tile) {
    order_reads_first(box, tile);
    for_each_element(box, [&](int64_t n, const Accessor& who, int64_t byte) {
      block_.memory.write(who, byte, &tile[n].bits, box.window->element_bytes, tile[n].poison);
    });
  }

  void order_reads_first(const Box& box, const Tile& tile) {
    if (std::ssize(tile) != box.size()) {
      block_.memory.fault(box.site, fmt::format("{} elements do not fit a region of {}", tile.size(), box.size()));
    }
    if (threads_.size() > 1) block_.synchroniser.order(lanes_, instruction_.checked, true);
  }

  // Which wait completes an asynchronous op without an mbarrier depends on its variant, so here it completes at once.
  void copy(const Copy& fields) {
    const Box src = next_box();
    const Box dst = next_box();
    if (fields.multicast) return multicast(src, dst);
    if (fields.async && fields.barrier) {
      BarrierPlace place = mbarrier();
      if (fields.barrier.kind() == NodeKind::Call) place.rank = 0;
      operation_ = block_.synchroniser.issue_on_mbarrier(place);
    }
    write(dst, read(src, dst.window->dtype));
  }

  BarrierPlace mbarrier() {
    return {&block_.memory.site(instruction_.args.back().site), static_cast<int64_t>(last_operand().bits),
            threads_.front(), rank_};
  }

  void multicast(const Box& src, const Box& dst) {
    const auto mask = static_cast<uint64_t>(next_index());
    for (uint64_t rest = mask; rest != 0; rest &= rest - 1) {
      rank_ = std::countr_zero(rest);
      operation_ = block_.synchroniser.issue_on_mbarrier(mbarrier());
      write(dst, read(src, dst.window->dtype));
      block_.synchroniser.mbarrier_expect(mbarrier(), -dst.size() * dst.window->element_bytes);
    }
  }

  void fill() {
    const Box dst = next_box();
    write(dst, Tile(dst.size(), last_operand()));
  }

  void atomic(const TileAtomic& fields) {
    const Box src = next_box();
    const Box dst = next_box();
    const Tile tile = read(src, dst.window->dtype);
    order_reads_first(dst, tile);
    for_each_element(dst, [&](int64_t n, const Accessor& who, int64_t byte) {
      block_.memory.update(who, byte, fields.op, tile[n]);
    });
  }

  void reduce(const Reduce& fields) {
    const Box src = next_box();
    const Box dst = next_box();
    const DType dtype = dst.window->dtype;
    Tile tile = read(src, dtype);
    if (fields.absolute) {
      const Op& absolute = *find_op("abs");
      for (Value& value : tile) value.bits = absolute.evaluate(dtype, std::array{Scalar{dtype, value.bits}}).bits;
    }
    const int64_t count = src.extents[fields.dim];
    const int64_t inner = src.product(fields.dim + 1, src.extents.size());
    const int64_t results = src.product(0, fields.dim) * inner;
    Tile result = fields.clear ? Tile(dst.size(), {identity_of(fields.op, dtype).bits}) : read(dst, dtype);
    result.resize(results);
    for (int64_t n = 0; n < results && count > 0; ++n) {
      const Value* first = &tile[n / inner * count * inner + n % inner];
      result[n] = combine(fields.op, dtype, result[n], combine_all(fields.op, dtype, first, count, inner));
    }
    write(dst, result);
  }

  void transpose() {
    const Box src = next_box();
    const Box dst = next_box();
    const Tile rows = read(src, dst.window->dtype);
    Tile columns;
    for (int64_t column = 0; column < src.extents.back(); ++column) {
      for (int64_t n = column; n < src.size(); n += src.extents.back()) columns.push_back(rows[n]);
    }
    write(dst, columns);
  }

  void im2col() {
    const Box image = next_box();
    const Box dst = next_box();
    std::array<int64_t, 6> numbers{};
    for (int64_t& number : numbers) number = next_index();
    const auto [row_step, column_step, kernel, stride, dilation, pad] = numbers;
    const int64_t reach = (kernel - 1) * dilation + 1;
    const auto outputs = [&](int axis) {
      return floor_divide(image.extents[axis] + 2 * numbers[5] - reach, numbers[3]) + 1;
    };
    const int64_t channels = image.extents[3];
    if (kernel < 1 || stride < 1 || channels < 1 || outputs(1) < 1 || outputs(2) < 1)
      block_.memory.fault(image.site, "this convolution has no output");
    const int64_t width = dst.extents.back();
    const int64_t height = dst.size() / std::max<int64_t>(width, 1);
    Tile patches;
    for (int64_t pixel = row_step * height; pixel < (row_step + 1) * height; ++pixel) {
      const int64_t line = floor_divide(pixel, outputs(2));
      const int64_t top = floor_modulo(line, outputs(1)) * stride - pad;
      const int64_t left = floor_modulo(pixel, outputs(2)) * stride - pad;
      for (int64_t column = column_step * width; column < (column_step + 1) * width; ++column) {
        const int64_t tap = floor_divide(column, channels);
        const Box element{image.site,
                          image.window,
                          {floor_divide(line, outputs(1)), top + floor_divide(tap, kernel) * dilation,
                           left + floor_modulo(tap, kernel) * dilation, floor_modulo(column, channels)},
                          {1, 1, 1, 1}};
        const bool is_beyond = tap >= kernel * kernel && kernel * kernel * channels % width != 0;
        patches.push_back(is_beyond ? Value{} : read(element, dst.window->dtype).front());
      }
    }
    write(dst, patches);
  }

  void scan(const Scan& fields) {
    const Box src = next_box();
    const Box dst = next_box();
    const DType dtype = dst.window->dtype;
    Tile tile = read(src, dtype);
    const int64_t count = src.extents[fields.dim];
    const int64_t inner = src.product(fields.dim + 1, src.extents.size());
    if (fields.reverse) std::ranges::reverse(tile);
    for (int64_t n = 0; n < std::ssize(tile); ++n) {
      if (n / inner % count > 0) tile[n] = combine(fields.op, dtype, tile[n - inner], tile[n]);
    }
    if (fields.reverse) std::ranges::reverse(tile);
    write(dst, tile);
  }

  void gemm(const Gemm& fields) {
    const Box a = next_box();
    const Box b = next_box();
    const Box c = next_box();
    if (fields.metadata) metadata_ = next_box();
    require_defined(block_, instruction_.args.back(), lanes_, instruction_.site, "decides clear_accum");
    if (!is_float(c.window->dtype)) return multiply<uint64_t>(fields, a, b, c, DType::Int64);
    if (c.window->dtype == DType::Float64) return multiply<double>(fields, a, b, c, DType::Float64);
    multiply<float>(fields, a, b, c, DType::Float32);
  }

  /// For each element of a sparse operand with rows of `kept`, where it lies in its dense row.
  std::vector<int64_t> dense_depths(DType element, int64_t kept) {
    const DType words = metadata_->window->dtype;
    std::vector<int64_t> depths;
    for (const Value& word : read(*metadata_, words)) {
      if (word.poison != 0) block_.memory.garbage_used(word.poison, metadata_->site, threads_.front(), "is metadata");
      for (int64_t bit = 0; bit < bits_of(words); bit += metadata_bits(element))
        depths.push_back(dense_depth(element, std::ssize(depths) % kept, static_cast<int64_t>(word.bits >> bit & 15)));
    }
    return depths;
  }

  /// Sums in `Number`, whose DType is `wide`, and rounds to the type of `c` once.
  template <class Number>
  void multiply(const Gemm& fields, const Box& a, const Box& b, const Box& c, DType wide) {
    using Bits = std::conditional_t<sizeof(Number) == 4, uint32_t, uint64_t>;
    const int64_t columns = c.extents.back();
    const int64_t rows = c.extents[c.extents.size() - 2];
    const int64_t depth = b.extents[b.extents.size() - (fields.transpose_b ? 1 : 2)];
    const int64_t kept = metadata_ ? depth / 2 : depth;
    if (a.size() != rows * kept || b.size() != depth * columns || c.size() != rows * columns) {
      block_.memory.fault(c.site, "the shapes of a gemm disagree");
    }
    const Matrix<Number> left(read(a, a.window->dtype), a.window->dtype, rows, kept, fields.transpose_a);
    const std::vector<int64_t> depths = metadata_ ? dense_depths(a.window->dtype, kept) : std::vector<int64_t>();
    const Matrix<Number> right(read(b, b.window->dtype), b.window->dtype, depth, columns, fields.transpose_b);
    Tile result = last_operand().bits != 0 ? Tile(c.size()) : read(c, wide);
    std::vector<Number> sums(columns);
    for (int64_t row = 0; row < rows; ++row) {
      Value* out = &result[row * columns];
      for (int64_t n = 0; n < columns; ++n) sums[n] = std::bit_cast<Number>(static_cast<Bits>(out[n].bits));
      for (int64_t k = 0; k < kept; ++k) {
        const Number factor = left.values[row * kept + k];
        const Number* line = &right.values[(metadata_ ? depths[row * kept + k] : k) * columns];
        for (int64_t n = 0; n < columns; ++n) sums[n] += factor * line[n];
      }
      for (int64_t n = 0; n < columns; ++n) {
        out[n] = {std::bit_cast<Bits>(sums[n]),
                  either(out[n].poison, either(left.row_poison[row], right.column_poison[n]))};
      }
    }
    cast_tile(result, wide, c.window->dtype);
    write(c, result);
  }

  Block& block_;
  const Instruction& instruction_;
  const Lanes& lanes_;
  std::vector<int> threads_;
  size_t next_operand_ = 0;
  int boxes_ = 0;
  uint32_t operation_ = 0;
  int rank_ = -1;
  std::optional<Box> metadata_;
};

/// An op on a thread's own array, or with operands that differ among the threads, is each thread's own.
bool is_per_thread(Block& block, const Instruction& instruction, const Lanes& lanes) {
  const Object& node = instruction.node;
  const int regions = node.as<Fill>() != nullptr ? 1 : node.as<Gemm>() != nullptr ? 3 : 2;
  bool found = false;
  for (int n = 0; n < regions; ++n)
    found |= block.memory.site(instruction.site + n).window->storage->scope == Scope::Local;
  for (const Operand& operand : instruction.args) {
    const uint64_t* bits = block.registers.bits(operand);
    lanes.for_each([&](int thread) { found |= bits[thread] != bits[lanes.first()]; });
  }
  return found;
}

}  // namespace

void execute_tile_op(Block& block, const Instruction& instruction, const Lanes& lanes) {
  if (is_per_thread(block, instruction, lanes)) {
    lanes.for_each([&](int thread) { TileOp(block, instruction, Lanes(thread, thread + 1)).run(); });
  } else {
    TileOp(block, instruction, lanes).run();
  }
  block.memory.drop_request();
}

}  // namespace tilec::interp
