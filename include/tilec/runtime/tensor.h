#pragma once

#include <dlpack/dlpack.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tilec/support/scalar.h"

namespace tilec {

using Extents = std::vector<int64_t>;

inline constexpr DLDevice kHostDevice{kDLCPU, 0};

DLDataType to_dlpack(DType dtype);
/// Throws a Diagnostic for a type that Tilec lacks. Pairs of float4 are UInt8, which is how a kernel takes them.
DType from_dlpack(DLDataType dtype);

/// The strides, in elements, of a dense row-major array.
Extents dense_strides(const Extents& shape);

/// "(2, 3)", "(5,)" or "()", as NumPy writes a shape.
std::string format_shape(const Extents& shape);

/// A handle to an array on the host or on a device. Copies share the elements.
class Tensor {
 public:
  Tensor() = default;

  /// New zeroed host memory, aligned to 64 bytes. Strides are in elements; none means dense.
  Tensor(DType dtype, Extents shape, Extents strides = {});

  /// An array in memory that `data` keeps alive.
  Tensor(DType dtype, Extents shape, Extents strides, std::shared_ptr<void> data, DLDevice device);

  /// Borrows the elements of `view`, which must outlive every use.
  static Tensor borrow(const DLTensor& view);

  /// Valid while this handle is.
  DLTensor dlpack() const;

  DType dtype() const { return dtype_; }
  const Extents& shape() const { return shape_; }
  const Extents& strides() const { return strides_; }
  DLDevice device() const { return device_; }
  void* data() const { return data_.get(); }
  bool on_host() const { return device_.device_type == kDLCPU; }
  bool is_dense() const;

  /// The number of elements.
  int64_t size() const;
  /// Bytes from the first element to the end of the last, gaps included.
  size_t span_bytes() const { return span_bytes(dtype_, shape_, strides_); }
  /// Throws a Diagnostic for a negative extent or stride, or a size that overflows.
  static size_t span_bytes(DType dtype, const Extents& shape, const Extents& strides);

  /// Host tensors only. `index` counts logical elements in row-major order.
  Scalar get(int64_t index) const;
  void set(int64_t index, Scalar value) const;
  Extents coordinates(int64_t index) const;

  /// A new host tensor with the same logical elements, cast to `dtype` and placed by `strides`.
  Tensor converted(DType dtype, Extents strides = {}) const;
  Tensor clone() const { return converted(dtype_, strides_); }

 private:
  std::byte* address_of(int64_t index) const;

  DType dtype_ = DType::Void;
  Extents shape_;
  Extents strides_;
  std::shared_ptr<void> data_;
  DLDevice device_ = kHostDevice;
};

}  // namespace tilec
