#pragma once

#include <optional>

#include "src/analysis/uniformity.h"
#include "tilec/dispatch/dispatcher.h"

// How a tile lies in tensor memory, and in the registers that it is copied through.
//
// Its rows are cut into strips of 128, one for each lane, or else of 64, which take 16 lanes of each quarter. Strips,
// and the matrices of a buffer with more axes, follow one another along the columns. Narrow elements share a column.

namespace tilec::cuda {

inline constexpr const char* kTensorMemory = "tensor memory";
constexpr int64_t kTensorColumns = 512;

inline bool is_in_tensor_memory(const Buffer& buffer) { return buffer->scope == Scope::TensorMemory; }
constexpr int64_t strip_rows(int64_t rows) { return rows % 128 == 0 ? 128 : 64; }
inline int64_t rows_of(const Buffer& tile) { return *constant_of(tile->shape[tile->shape.size() - 2]); }

/// The columns that a buffer of that shape and type takes.
int64_t tensor_columns(const Exprs& shape, DType dtype);
inline int64_t tensor_columns(const Buffer& tile) { return tensor_columns(tile->shape, tile->dtype); }

/// What the address of an element has beyond that of its buffer.
Expr tensor_offset(const Address& element);

/// Why those threads cannot copy such a matrix, or nothing.
std::string obstacle_to_tensor_copy(int64_t rows, int64_t columns, DType dtype, const ThreadRange& threads);
/// The layout in which they then hold it. A warp has whole rows if it can, in the tiles of mma.sync.
FragmentLayout tensor_copy_layout(int64_t rows, int64_t columns, DType dtype, const ThreadRange& threads);

/// The instructions for a tcgen05_load_rows or tcgen05_store_rows, given the buffer and the address of its element.
Stmt move_rows(const Call& rows, const Expr& buffer, const Expr& address);

}  // namespace tilec::cuda
