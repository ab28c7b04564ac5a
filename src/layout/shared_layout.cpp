#include "tilec/layout/shared_layout.h"

namespace tilec {

int64_t SharedLayout::offset(std::span<const int64_t> shape, std::span<const int64_t> index) const {
  const size_t rank = shape.size();
  const size_t leading = is_row_major() ? rank : rank - 2;
  int64_t outer = 0;
  for (size_t axis = 0; axis < leading; ++axis) outer = outer * shape[axis] + index[axis];
  if (is_row_major()) return outer;

  const int64_t rows = shape[rank - 2];
  const int64_t row = index[rank - 2];
  const int64_t column = index[rank - 1];
  const int64_t chunk_number = (column % panel / chunk) ^ (row / period % phases);
  return outer * rows * shape[rank - 1] + (column / panel * rows + row) * panel + chunk_number * chunk + column % chunk;
}

}  // namespace tilec
