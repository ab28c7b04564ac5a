#include "backends/cpu/emit/microkernel.h"

#include "src/support/errors.h"

namespace tilec::cpu {
namespace {

constexpr int64_t kUnrolledSteps = 4;

/// One vector of sums.
struct Accumulator {
  int64_t row;
  int64_t column;
  Value start;
  Value before;  ///< the step
  Value after;
};

class Microkernel {
 public:
  Microkernel(const BlockProduct& product, const ProductOperands& operands, int64_t vector_bytes)
      : product_(product),
        operands_(operands),
        code_(*operands.c.code),
        lanes_(vector_bytes / bytes_of(operands.dtype)) {}

  void emit() {
    load_sums();
    const std::string before = code_.block();
    const std::string loop = code_.new_label("depth");
    const std::string done = code_.new_label("product_done");
    code_.jump(loop);
    code_.start_block(loop);
    const auto carry = [&](const Value& current, const Value& first, const Value& next) {
      code_.assign(current,
                   fmt::format("phi {} [{}, %{}], [{}, %{}]", current.type(), first.text, before, next.text, loop));
    };
    const Value k = code_.reserve(DType::Int64, 1, "k");
    const Value next_k = code_.reserve(DType::Int64, 1, "k");
    carry(k, k.like(0), next_k);
    for (const Accumulator& sum : sums_) carry(sum.before, sum.start, sum.after);
    add_outer_product(k);
    code_.assign(next_k, fmt::format("add nuw nsw {}, 1", k.typed()));
    const Value goes_on = compare("lt", next_k, product_.depth);
    code_.line(
        fmt::format("br {}, label %{}, label %{}{}", goes_on.typed(), loop, done, code_.unroll_hint(kUnrolledSteps)));

    code_.start_block(done);
    for (const Accumulator& sum : sums_) {
      const Value place = at(operands_.c, sum.row * product_.c_stride + sum.column);
      store_to(place, sum.after);
    }
  }

 private:
  Value at(const Value& base, int64_t offset) const {
    return element_address(base, operands_.dtype, code_.constant(Scalar::from_int(DType::Int64, offset)));
  }

  Value load(const Value& place, int64_t lanes) const { return load_from(place, operands_.dtype, lanes); }

  int64_t lanes_at(int64_t column) const { return std::min(lanes_, product_.columns - column); }

  void load_sums() {
    const std::string cleared = code_.block();
    const std::string read = code_.new_label("read_sums");
    const std::string ready = code_.new_label("sums_ready");
    code_.branch(operands_.clear, ready, read);
    code_.start_block(read);
    for (int64_t row = 0; row < product_.rows; ++row) {
      for (int64_t column = 0; column < product_.columns; column += lanes_) {
        const int64_t lanes = lanes_at(column);
        sums_.push_back({row, column, load(at(operands_.c, row * product_.c_stride + column), lanes),
                         code_.reserve(operands_.dtype, lanes, "sum"), code_.reserve(operands_.dtype, lanes, "sum")});
      }
    }
    code_.jump(ready);
    code_.start_block(ready);
    for (Accumulator& sum : sums_) {
      sum.start = code_.define(
          operands_.dtype, sum.start.lanes,
          fmt::format("phi {} [zeroinitializer, %{}], [{}, %{}]", sum.start.type(), cleared, sum.start.text, read));
    }
  }

  void add_outer_product(const Value& k) {
    const Value a_column = element_address(operands_.a, operands_.dtype, k * product_.a_depth_stride);
    const Value b_row = element_address(operands_.b, operands_.dtype, k * product_.b_stride);
    std::vector<Value> b;
    for (int64_t column = 0; column < product_.columns; column += lanes_)
      b.push_back(load(at(b_row, column), lanes_at(column)));
    Value a;
    for (const Accumulator& sum : sums_) {
      if (sum.column == 0) a = load(at(a_column, sum.row * product_.a_row_stride), 1);
      const Value& factor = b[sum.column / lanes_];
      const Value updated = is_float(a.dtype) ? intrinsic("fmuladd", {a, factor, sum.before}) : a * factor + sum.before;
      code_.assign(sum.after, fmt::format("bitcast {} to {}", updated.typed(), updated.type()));
    }
  }

  const BlockProduct& product_;
  const ProductOperands& operands_;
  Code& code_;
  int64_t lanes_;
  std::vector<Accumulator> sums_;
};

}  // namespace

void emit_block_product(const BlockProduct& product, const ProductOperands& operands, int64_t vector_bytes) {
  Microkernel(product, operands, vector_bytes).emit();
}

}  // namespace tilec::cpu
