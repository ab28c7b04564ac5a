#include "backends/cpu/emit/microkernel.h"
#include "backends/cpu/emit/numbers.h"
#include "backends/cpu/ops/lines.h"
#include "tilec/ir/operators.h"

namespace tilec::cpu {

// Interleaving each row of the upper half with its partner in the lower rotates the bits of an element's number by one.
void emit_block_transpose(const BlockTranspose& transpose, ExpressionEmitter& expressions,
                          const Architecture& architecture) {
  const int64_t side = transpose.side;
  const DType from = type_at(transpose.src);
  const DType to = type_at(transpose.dst);
  const Value src = expressions.value_of(transpose.src);
  const Value src_stride = expressions.value_of(cast(DType::Int64, transpose.src_stride));
  std::vector<Value> rows;
  for (int64_t row = 0; row < side; ++row) {
    const Value line =
        load_from(element_address(src, from, src_stride * row), from, transpose.paired ? 2 * side : side);
    if (is_in_tensor(transpose.src)) prefetch(element_address(src, from, src_stride * (row + side)));
    rows.push_back(transpose.paired ? regrouped(emit_cast(pair_type_of(from), line, architecture), to)
                                    : emit_cast(to, line, architecture));
  }
  for (int64_t round = 1; round < side; round *= 2) {
    std::vector<Value> next;
    for (int64_t row = 0; row < side; ++row) {
      std::vector<int64_t> picks(side);
      for (int64_t lane = 0; lane < side; ++lane) picks[lane] = lane % 2 * side + row % 2 * (side / 2) + lane / 2;
      next.push_back(picked(rows[row / 2], rows[row / 2 + side / 2], picks));
    }
    rows = std::move(next);
  }
  const Value dst = expressions.value_of(transpose.dst);
  const Value dst_stride = expressions.value_of(cast(DType::Int64, transpose.dst_stride));
  for (int64_t row = 0; row < side; ++row) store_to(element_address(dst, to, dst_stride * row), rows[row]);
}

}  // namespace tilec::cpu
