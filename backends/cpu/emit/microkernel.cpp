#include "backends/cpu/emit/microkernel.h"

#include <fmt/format.h>

#include <numeric>

#include "backends/cpu/emit/numbers.h"
#include "backends/cpu/ops/lines.h"
#include "backends/cpu/ops/processor_ops.h"
#include "src/support/errors.h"
#include "tilec/ir/operators.h"

namespace tilec::cpu {
namespace {

using Values = std::vector<Value>;

constexpr int64_t kUnrolledSteps = 2;
/// How many rows ahead an operand that streams from memory is asked for.
constexpr int64_t kRowsAhead = 8;

/// The body of one function. Its sums are vectors along the columns, or in the form of dots along the depth.
class Microkernel {
 public:
  Microkernel(Code& code, const BlockProduct& product, const Architecture& architecture)
      : code_(code),
        product_(product),
        architecture_(architecture),
        dtype_(type_at(product.c)),
        lanes_(architecture.vector_bytes / bytes_of(dtype_)) {}

  static constexpr const char* kParameters =
      "ptr noalias %c, ptr %a, ptr %b, i1 %clear, i64 %depth, i64 %a_row_stride, i64 %a_depth_stride, i64 %b_stride";

  void emit() const {
    const bool is_dots = product_.form == BlockProduct::Form::Dots;
    const Values sums = is_dots ? sums_of_dots() : sums_of_outer_products();
    auto next = sums.begin();
    for_each_vector_of_c([&](const Value& place, int64_t /*lanes*/) { store_to(place, *next++); });
    code_.line("ret void");
  }

 private:
  Value size(const char* name) const { return {&code_, name, DType::Int64}; }
  Value number(int64_t value) const { return code_.constant(Scalar::from_int(DType::Int64, value)); }
  Value in_a(const Value& offset) const {
    return element_address({&code_, "%a", DType::Handle}, type_at(product_.a), offset);
  }
  Value in_b(const Value& offset) const {
    return element_address({&code_, "%b", DType::Handle}, type_at(product_.b), offset);
  }
  Value zeros(int64_t lanes) const { return spread(code_.constant({dtype_, 0}), lanes); }

  Value read(const Expr& matrix, const Value& place, int64_t lanes) const {
    return emit_cast(dtype_, load_from(place, type_at(matrix), lanes), architecture_);
  }

  /// With zeros after its own lanes.
  Value filled(const Value& part) const {
    if (part.lanes == lanes_) return part;
    if (part.lanes == 1) return with_lane(spread(part.like(0), lanes_), 0, part);
    std::vector<int64_t> picks(lanes_);
    for (int64_t lane = 0; lane < lanes_; ++lane) picks[lane] = std::min(lane, part.lanes);
    return picked(part, spread(part.like(0), part.lanes), picks);
  }

  static Value first_lanes(const Value& vector, int64_t lanes) {
    if (lanes == 1 || lanes == vector.lanes) return lanes == 1 ? lane_of(vector, 0) : vector;
    std::vector<int64_t> picks(lanes);
    std::iota(picks.begin(), picks.end(), 0);
    return picked(vector, {}, picks);
  }

  static Value add_product(const Value& a, const Value& b, const Value& sum) {
    return is_float(a.dtype) ? intrinsic("fmuladd", {a, b, sum}) : a * b + sum;
  }

  /// `a` is one word and `b` a vector of them.
  Value add_pair_products(const Value& a, const Value& b, const Value& sum) const {
    const Value words[] = {spread(a, lanes_), filled(b)};
    const std::string type = fmt::format("<{} x {}>", 2 * lanes_, is_float(dtype_) ? "bfloat" : "i16");
    const auto pairs = [&](const Value& vector) {
      return type + " " + code_.define(DType::Void, 1, fmt::format("bitcast {} to {}", vector.typed(), type)).text;
    };
    const std::string result = llvm_type(dtype_, lanes_);
    if (is_float(dtype_)) {
      code_.declare(fmt::format("declare {0} @llvm.x86.avx512bf16.dpbf16ps.512({0}, {1}, {1})", result, type));
      const std::string operands = fmt::format("{}, {}, {}", filled(sum).typed(), pairs(words[0]), pairs(words[1]));
      return first_lanes(
          code_.define(dtype_, lanes_, fmt::format("call {} @llvm.x86.avx512bf16.dpbf16ps.512({})", result, operands)),
          sum.lanes);
    }
    const char* name = lanes_ == 16 ? "avx512.pmaddw.d.512" : lanes_ == 8 ? "avx2.pmadd.wd" : "sse2.pmadd.wd";
    const Value products = code_.call(fmt::format("llvm.x86.{}", name), dtype_, lanes_,
                                      {regrouped(words[0], DType::Int16), regrouped(words[1], DType::Int16)});
    return sum + first_lanes(products, sum.lanes);
  }

  void for_each_vector_of_c(FunctionRef<void(const Value& place, int64_t lanes)> visit) const {
    for (int64_t row = 0; row < product_.rows; ++row) {
      for (int64_t column = 0; column < product_.columns; column += lanes_) {
        visit(element_address({&code_, "%c", DType::Handle}, dtype_, number(row * product_.c_stride + column)),
              std::min(lanes_, product_.columns - column));
      }
    }
  }

  /// The block of `c`, or zeros.
  Values first_sums() const {
    const std::string cleared = code_.block();
    const std::string read = code_.new_label("read_sums");
    const std::string ready = code_.new_label("sums_ready");
    code_.branch({&code_, "%clear", DType::Bool}, ready, read);
    code_.start_block(read);
    Values sums;
    for_each_vector_of_c([&](const Value& place, int64_t lanes) { sums.push_back(load_from(place, dtype_, lanes)); });
    code_.jump(ready);
    code_.start_block(ready);
    for (Value& sum : sums) {
      sum = code_.define(dtype_, sum.lanes,
                         fmt::format("phi {} [zeroinitializer, %{}], [{}, %{}]", sum.type(), cleared, sum.text, read));
    }
    return sums;
  }

  /// Runs `step` on the sums `count` times, and at least once.
  Values repeat(const Value& count, Values start, FunctionRef<void(const Value& k, Values& sums)> step) const {
    const std::string before = code_.block();
    const std::string loop = code_.new_label("depth");
    const std::string done = code_.new_label("product_done");
    code_.jump(loop);
    code_.start_block(loop);
    start.push_back(number(0));
    Values current;
    Values next;
    for (const Value& first : start) {
      current.push_back(code_.reserve(first.dtype, first.lanes, "sum"));
      next.push_back(code_.reserve(first.dtype, first.lanes, "sum"));
      code_.assign(current.back(), fmt::format("phi {} [{}, %{}], [{}, %{}]", first.type(), first.text, before,
                                               next.back().text, loop));
    }
    const Value k = current.back();
    current.pop_back();
    step(k, current);
    for (size_t n = 0; n < current.size(); ++n)
      code_.assign(next[n], fmt::format("bitcast {} to {}", current[n].typed(), current[n].type()));
    code_.assign(next.back(), fmt::format("add nuw nsw {}, 1", k.typed()));
    const Value goes_on = compare("lt", next.back(), count);
    code_.line(
        fmt::format("br {}, label %{}, label %{}{}", goes_on.typed(), loop, done, code_.unroll_hint(kUnrolledSteps)));
    code_.start_block(done);
    next.pop_back();
    return next;
  }

  Values sums_of_outer_products() const {
    const bool is_paired = product_.form == BlockProduct::Form::Pairs;
    const Value a_step = is_paired ? number(2) : size("%a_depth_stride");
    return repeat(is_paired ? size("%depth") >> 1 : size("%depth"), first_sums(), [&](const Value& k, Values& sums) {
      Values b;
      for (int64_t column = 0; column < product_.columns; column += lanes_) {
        const Value place = in_b(k * size("%b_stride") + column);
        const int64_t lanes = std::min(lanes_, product_.columns - column);
        b.push_back(is_paired ? load_from(place, DType::UInt32, lanes) : read(product_.b, place, lanes));
        if (is_in_tensor(product_.b) && column * bytes_of(type_at(product_.b)) % kLineBytes == 0)
          prefetch(in_b((k + kRowsAhead) * size("%b_stride") + column));
      }
      // Eight steps together ask for their part of each row of the next strip.
      if (is_in_tensor(product_.a)) prefetch(in_a(((k & 7) + product_.rows) * size("%a_row_stride") + k * a_step));
      auto sum = sums.begin();
      for (int64_t row = 0; row < product_.rows; ++row) {
        const Value place = in_a(size("%a_row_stride") * row + k * a_step);
        const Value a = is_paired ? code_.define(DType::UInt32, 1, fmt::format("load i32, {}, align 2", place.typed()))
                                  : read(product_.a, place, 1);
        for (const Value& factor : b) {
          *sum = is_paired ? add_pair_products(a, factor, *sum) : add_product(a, factor, *sum);
          ++sum;
        }
      }
    });
  }

  void add_dots(const Value& first, int64_t lanes, Values& sums) const {
    Values b;
    for (int64_t column = 0; column < product_.columns; ++column) {
      b.push_back(filled(read(product_.b, in_b(size("%b_stride") * column + first), lanes)));
      if (is_in_tensor(product_.b)) prefetch(in_b(size("%b_stride") * (column + product_.columns) + first));
    }
    auto sum = sums.begin();
    for (int64_t row = 0; row < product_.rows; ++row) {
      const Value a = filled(read(product_.a, in_a(size("%a_row_stride") * row + first), lanes));
      for (const Value& factor : b) {
        *sum = add_product(a, factor, *sum);
        ++sum;
      }
    }
  }

  Value total_of(const Value& vector) const {
    Value rest = vector;
    while (rest.lanes > 2) {
      std::vector<int64_t> upper(rest.lanes / 2);
      std::iota(upper.begin(), upper.end(), rest.lanes / 2);
      rest = first_lanes(rest, rest.lanes / 2) + picked(rest, {}, upper);
    }
    return lane_of(rest, 0) + lane_of(rest, 1);
  }

  Values sums_of_dots() const {
    Values dots(product_.rows * product_.columns, zeros(lanes_));
    const int64_t vectors = product_.depth / lanes_;
    if (vectors > 0)
      dots = repeat(number(vectors), dots, [&](const Value& k, Values& sums) { add_dots(k * lanes_, lanes_, sums); });
    if (product_.depth % lanes_ > 0) add_dots(number(vectors * lanes_), product_.depth % lanes_, dots);
    Values sums = first_sums();
    auto dot = dots.begin();
    for (Value& sum : sums) {
      Value totals = zeros(sum.lanes);
      for (int64_t lane = 0; lane < sum.lanes; ++lane) totals = with_lane(totals, lane, total_of(*dot++));
      sum = sum + totals;
    }
    return sums;
  }

  Code& code_;
  const BlockProduct& product_;
  const Architecture& architecture_;
  DType dtype_;
  int64_t lanes_;
};

}  // namespace

void Microkernels::emit_call(const BlockProduct& product, ExpressionEmitter& expressions) {
  const auto kind = [](const Expr& matrix) {
    return fmt::format("{}{}", name_of(type_at(matrix)), is_in_tensor(matrix) ? "_global" : "");
  };
  const int64_t depth = product.form == BlockProduct::Form::Dots ? product.depth : 0;
  const std::string name =
      fmt::format(".product.{}.{}x{}x{}.{}.{}.{}.{}", static_cast<int>(product.form), product.rows, product.columns,
                  depth, product.c_stride, kind(product.c), kind(product.a), kind(product.b));
  called_.try_emplace(name, product);
  std::vector<std::string> operands;
  for (const Expr& operand : {product.c, product.a, product.b, product.clear})
    operands.push_back(expressions.value_of(operand).typed());
  for (const Expr& size : {Expr(product.depth), product.a_row_stride, product.a_depth_stride, product.b_stride})
    operands.push_back(expressions.value_of(cast(DType::Int64, size)).typed());
  code_.line(fmt::format("call void @{}({})", name, fmt::join(operands, ", ")));
}

void Microkernels::emit_definitions() const {
  for (const auto& [name, product] : called_) {
    code_.begin_function(fmt::format("define internal void @{}({}) noinline #0", name, Microkernel::kParameters));
    Microkernel(code_, product, architecture_).emit();
    code_.end_function();
  }
}

}  // namespace tilec::cpu
