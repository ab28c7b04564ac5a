#pragma once

#include <cstdint>
#include <span>

namespace tilec {

/// How the last two axes of a dense buffer, rows and columns, lie in memory. Leading axes stay outermost.
///
/// The columns are cut into panels `panel` elements wide, stored one after another, each row-major. Within a panel's
/// row, the chunks of `chunk` elements are permuted to spread a column over the banks:
///
///     chunk number ^= row / period % phases
///
/// `panel` divides the column count, and `chunk * phases` divides `panel`. The default is plain row-major.
struct SharedLayout {
  int64_t panel = 0;  ///< 0 for plain row-major
  int64_t chunk = 1;
  int64_t period = 1;
  int64_t phases = 1;  ///< a power of two; 1 for no permutation

  bool is_row_major() const { return panel == 0; }

  /// The offset, in elements, of `index` in a buffer of `shape`.
  int64_t offset(std::span<const int64_t> shape, std::span<const int64_t> index) const;

  bool operator==(const SharedLayout&) const = default;
};

}  // namespace tilec
