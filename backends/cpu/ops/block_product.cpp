#include "backends/cpu/ops/block_product.h"

#include "backends/cpu/ops/lines.h"
#include "passes/build.h"
#include "src/support/errors.h"

namespace tilec::cpu {
namespace {

using ProductForm = BlockProduct::Form;

constexpr const char* kProductNames[] = {"cpu_block_product", "cpu_block_pairs", "cpu_block_dots"};

enum Argument : uint8_t { kC, kA, kB, kClear, kRows, kColumns, kDepth, kCStride, kARowStride, kADepthStride, kBStride };

template <ProductForm form>
DType check_product(std::span<const Expr> args) {
  const DType sums = type_at(args[kC]);
  const DType a = type_at(args[kA]);
  if (bytes_of(sums) < 4) throw error({}, "needs sums of 32 or 64 bits");
  if (args[kClear].dtype() != DType::Bool) throw error({}, "needs a bool for `clear`");
  for (const Expr& size : args.subspan(kRows, kARowStride - kRows)) {
    if (constant_of(size).value_or(0) <= 0) throw error({}, "needs sizes that are positive constants");
  }
  for (const Expr& stride : args.subspan(kARowStride)) {
    if (!is_int(stride.dtype())) throw error({}, "needs strides that are integers");
  }
  if (form != ProductForm::Outer && constant_of(args[kADepthStride]) != 1)
    throw error({}, "needs contiguous rows in `a`");
  const bool has_pair_types =
      (a == DType::BFloat16 && sums == DType::Float32) || (a == DType::Int16 && sums == DType::Int32);
  if (form == ProductForm::Pairs &&
      (!has_pair_types || type_at(args[kB]) != DType::UInt32 || *constant_of(args[kDepth]) % 2 != 0))
    throw error({}, "needs an even depth of bfloat16 with float32 sums, or of int16 with int32 sums, and uint32 words");
  return DType::Void;
}

template <class Number>
class ProductModel {
 public:
  ProductModel(Machine& machine, int lane, ProductForm form) : machine_(machine), lane_(lane), form_(form) {}

  void run() {
    const int64_t columns = size(kColumns);
    const std::vector<Number> b = matrix_b();
    for (int64_t row = 0; row < size(kRows); ++row) {
      std::vector<Number> sums(columns);
      if (size(kClear) == 0) sums = line(kC, row * size(kCStride), columns);
      for (int64_t k = 0; k < size(kDepth); ++k) {
        const Number a = line(kA, row * size(kARowStride) + k * size(kADepthStride), 1)[0];
        for (int64_t column = 0; column < columns; ++column) sums[column] += a * b[k * columns + column];
      }
      machine_.write(lane_, place(kC, row * size(kCStride)), std::as_bytes(std::span(sums)));
    }
  }

 private:
  int64_t size(Argument which) const { return machine_.value(which, lane_).as_int(); }

  Pointer place(Argument matrix, int64_t offset) const {
    return machine_.pointer(matrix, lane_) + offset * bytes_of(machine_.element_type(matrix));
  }

  std::vector<Number> line(Argument matrix, int64_t offset, int64_t count) const {
    const bool is_paired = form_ == ProductForm::Pairs && matrix != kC;
    const DType dtype = machine_.element_type(is_paired ? kA : matrix);
    std::vector<Number> numbers;
    for (Scalar element : read_line(machine_, lane_, place(matrix, offset), dtype, count)) {
      // vdpbf16ps takes a subnormal for zero.
      if (is_paired && dtype == DType::BFloat16 && (element.bits & 0x7f80) == 0) element.bits &= 0x8000;
      const uint64_t bits = element.cast(machine_.element_type(kC)).bits;
      std::memcpy(&numbers.emplace_back(), &bits, sizeof(Number));
    }
    return numbers;
  }

  /// Dense, with one row for each step of the depth.
  std::vector<Number> matrix_b() const {
    const int64_t columns = size(kColumns);
    const int64_t depth = size(kDepth);
    const int64_t steps = form_ == ProductForm::Outer ? 1 : form_ == ProductForm::Pairs ? 2 : depth;
    std::vector<Number> b(depth * columns);
    const int64_t length = form_ == ProductForm::Dots ? depth : columns * steps;
    for (int64_t row = 0; row * length < depth * columns; ++row) {
      const std::vector<Number> read = line(kB, row * size(kBStride), length);
      for (int64_t n = 0; n < length; ++n) {
        b[form_ == ProductForm::Dots ? n * columns + row : (row * steps + n % steps) * columns + n / steps] = read[n];
      }
    }
    return b;
  }

  Machine& machine_;
  int lane_;
  ProductForm form_;
};

template <ProductForm form>
void model_product(Machine& machine) {
  const DType dtype = machine.element_type(kC);
  for (const int lane : machine.lanes()) {
    if (dtype == DType::Float32) {
      ProductModel<float>(machine, lane, form).run();
    } else if (dtype == DType::Float64) {
      ProductModel<double>(machine, lane, form).run();
    } else if (bytes_of(dtype) == 4) {
      ProductModel<uint32_t>(machine, lane, form).run();
    } else {
      ProductModel<uint64_t>(machine, lane, form).run();
    }
  }
}

template <ProductForm form>
Op product_op() {
  std::vector<ArgUse> args = {ArgUse::Updates, ArgUse::Reads, ArgUse::Reads};
  args.resize(kBStride + 1, ArgUse::Value);
  return {.name = kProductNames[static_cast<size_t>(form)],
          .effect = Effect::Memory,
          .args = std::move(args),
          .result = check_product<form>,
          .model = model_product<form>};
}

}  // namespace

std::optional<BlockProduct> BlockProduct::from(const Object& expr) {
  for (const Form form : {Form::Outer, Form::Pairs, Form::Dots}) {
    const Call* applied = as_call(expr, kProductNames[static_cast<size_t>(form)]);
    if (applied == nullptr) continue;
    const Exprs& args = applied->args;
    const auto size = [&](Argument which) { return *constant_of(args[which]); };
    return BlockProduct{
        form,           args[kC],     args[kA],       args[kB],          args[kClear],        size(kRows),
        size(kColumns), size(kDepth), size(kCStride), args[kARowStride], args[kADepthStride], args[kBStride]};
  }
  return std::nullopt;
}

Stmt BlockProduct::to_statement() const {
  return perform(kProductNames[static_cast<size_t>(form)],
                 {c, a, b, clear, rows, columns, depth, c_stride, a_row_stride, a_depth_stride, b_stride});
}

std::vector<Op> block_product_ops() {
  return {product_op<ProductForm::Outer>(), product_op<ProductForm::Pairs>(), product_op<ProductForm::Dots>()};
}

}  // namespace tilec::cpu
