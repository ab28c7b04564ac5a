#include "backends/cpu/ops/block_product.h"

#include "passes/build.h"
#include "src/support/errors.h"
#include "tilec/ir/machine.h"

namespace tilec::cpu {
namespace {

enum Argument : uint8_t { kC, kA, kB, kClear, kRows, kColumns, kDepth, kCStride, kARowStride, kADepthStride, kBStride };

DType check_arguments(std::span<const Expr> args) {
  const DType dtype = args[kC].as<Address>()->buffer->dtype;
  const auto has_dtype = [&](const Expr& place) { return place.as<Address>()->buffer->dtype == dtype; };
  if (bytes_of(dtype) < 4 || !has_dtype(args[kA]) || !has_dtype(args[kB])) {
    throw error({}, "needs three matrices of one type, of 32 or 64 bits");
  }
  if (args[kClear].dtype() != DType::Bool) throw error({}, "needs a bool for `clear`");
  for (const Expr& size : args.subspan(kRows)) {
    if (constant_of(size).value_or(0) <= 0) throw error({}, "needs sizes and strides that are positive constants");
  }
  return DType::Void;
}

template <class Number>
void multiply(Machine& machine, int lane) {
  const auto size = [&](Argument which) { return machine.value(which, lane).as_int(); };
  const auto place = [&](Argument matrix, int64_t offset) {
    return machine.pointer(matrix, lane) + offset * static_cast<int64_t>(sizeof(Number));
  };
  const auto read = [&](Argument matrix, int64_t offset, std::span<Number> into) {
    machine.read(lane, place(matrix, offset), std::as_writable_bytes(into));
  };
  const int64_t columns = size(kColumns);
  std::vector<Number> b(size(kDepth) * columns);
  for (int64_t k = 0; k < size(kDepth); ++k) read(kB, k * size(kBStride), std::span(b).subspan(k * columns, columns));

  for (int64_t row = 0; row < size(kRows); ++row) {
    std::vector<Number> sums(columns);
    if (size(kClear) == 0) read(kC, row * size(kCStride), sums);
    for (int64_t k = 0; k < size(kDepth); ++k) {
      Number a{};
      read(kA, row * size(kARowStride) + k * size(kADepthStride), {&a, 1});
      for (int64_t column = 0; column < columns; ++column) sums[column] += a * b[k * columns + column];
    }
    machine.write(lane, place(kC, row * size(kCStride)), std::as_bytes(std::span(sums)));
  }
}

void model(Machine& machine) {
  const DType dtype = machine.element_type(kC);
  const auto run = dtype == DType::Float32   ? multiply<float>
                   : dtype == DType::Float64 ? multiply<double>
                   : bytes_of(dtype) == 4    ? multiply<uint32_t>
                                             : multiply<uint64_t>;
  for (const int lane : machine.lanes()) run(machine, lane);
}

}  // namespace

BlockProduct BlockProduct::from_arguments(std::span<const Expr> args) {
  const auto size = [&](Argument which) { return *constant_of(args[which]); };
  return {args[kC],     args[kA],       args[kB],          args[kClear],        size(kRows),   size(kColumns),
          size(kDepth), size(kCStride), size(kARowStride), size(kADepthStride), size(kBStride)};
}

Stmt BlockProduct::to_statement() const {
  return perform(kName, {c, a, b, clear, rows, columns, depth, c_stride, a_row_stride, a_depth_stride, b_stride});
}

Op block_product_op() {
  std::vector<ArgUse> args = {ArgUse::Updates, ArgUse::Reads, ArgUse::Reads};
  args.resize(kBStride + 1, ArgUse::Value);
  return {.name = BlockProduct::kName,
          .effect = Effect::Memory,
          .args = std::move(args),
          .result = check_arguments,
          .model = model};
}

}  // namespace tilec::cpu
