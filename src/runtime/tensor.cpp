#include "tilec/runtime/tensor.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "src/support/errors.h"

namespace tilec {
namespace {

constexpr size_t kAlignment = 64;

// Codes of DLPack 1.x that its 0.6 header lacks.
constexpr uint8_t kBoolCode = 6;
constexpr uint8_t kFloat4E2M1Code = 17;

uint8_t dlpack_code(DType dtype) {
  switch (dtype) {
    case DType::Bool: return kBoolCode;
    case DType::Float8E3M4: return 7;
    case DType::Float8E4M3B11FNUZ: return 9;
    case DType::Float8E4M3: return 10;
    case DType::Float8E4M3FNUZ: return 11;
    case DType::Float8E5M2: return 12;
    case DType::Float8E5M2FNUZ: return 13;
    case DType::Float8E8M0: return 14;
    case DType::Float6E2M3: return 15;
    case DType::Float6E3M2: return 16;
    case DType::Float4E2M1:
    case DType::Float4E2M1Unpacked: return kFloat4E2M1Code;
    case DType::BFloat16: return kDLBfloat;
    default: break;
  }
  if (is_float(dtype)) return kDLFloat;
  if (is_int(dtype)) return is_signed_int(dtype) ? kDLInt : kDLUInt;
  return kDLOpaqueHandle;
}

/// calloc leaves large blocks untouched, so memory that is never used costs nothing.
std::shared_ptr<void> allocate_zeroed(size_t bytes) {
  size_t space = bytes + kAlignment;
  const std::shared_ptr<void> block(std::calloc(space, 1), std::free);
  if (!block) throw error({}, "cannot allocate a tensor of {} bytes", bytes);
  void* start = block.get();
  return {block, std::align(kAlignment, bytes, start, space)};
}

}  // namespace

DLDataType to_dlpack(DType dtype) { return {dlpack_code(dtype), static_cast<uint8_t>(bits_of(dtype)), 1}; }

DType from_dlpack(DLDataType dtype) {
  if (dtype.code == kFloat4E2M1Code && dtype.bits == 4 && dtype.lanes == 2) return DType::UInt8;
  for (int n = static_cast<int>(DType::Bool); n <= static_cast<int>(kLastDType); ++n) {
    const auto type = static_cast<DType>(n);
    if (is_four_bit(type)) continue;
    if (dtype.lanes == 1 && dtype.code == dlpack_code(type) && dtype.bits == bits_of(type)) return type;
  }
  throw error({}, "the DLPack type with code {}, {} bits and {} lanes is not supported", dtype.code, dtype.bits,
              dtype.lanes);
}

Extents dense_strides(const Extents& shape) {
  Extents strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    if (__builtin_mul_overflow(stride, std::max<int64_t>(shape[axis], 1), &stride)) {
      throw error({}, "a tensor of shape {} is too large", format_shape(shape));
    }
  }
  return strides;
}

std::string format_shape(const Extents& shape) {
  std::string text = "(";
  for (size_t axis = 0; axis < shape.size(); ++axis) text += (axis > 0 ? ", " : "") + std::to_string(shape[axis]);
  return text + (shape.size() == 1 ? ",)" : ")");
}

Tensor::Tensor(DType dtype, Extents shape, Extents strides)
    : Tensor(dtype, std::move(shape), std::move(strides), nullptr, kHostDevice) {
  data_ = allocate_zeroed(span_bytes());
}

Tensor::Tensor(DType dtype, Extents shape, Extents strides, std::shared_ptr<void> data, DLDevice device)
    : dtype_(dtype), shape_(std::move(shape)), strides_(std::move(strides)), data_(std::move(data)), device_(device) {
  if (is_four_bit(dtype))
    throw error({}, "a tensor cannot hold {}", name_of(dtype)).help("a kernel takes such elements in pairs, as bytes");
  if (is_vector(dtype))
    throw error({}, "a tensor cannot hold {}", name_of(dtype)).help("a kernel takes the lanes, along the last axis");
  if (strides_.empty()) strides_ = dense_strides(shape_);
  if (strides_.size() != shape_.size()) {
    throw error({}, "a tensor of shape {} cannot have strides {}", format_shape(shape_), format_shape(strides_));
  }
}

Tensor Tensor::borrow(const DLTensor& view) {
  Extents strides;
  if (view.strides != nullptr) strides.assign(view.strides, view.strides + view.ndim);
  const std::shared_ptr<void> data(std::shared_ptr<void>(), static_cast<std::byte*>(view.data) + view.byte_offset);
  return {from_dlpack(view.dtype), Extents(view.shape, view.shape + view.ndim), std::move(strides), data, view.device};
}

DLTensor Tensor::dlpack() const {
  return {.data = data(),
          .device = device_,
          .ndim = static_cast<int>(shape_.size()),
          .dtype = to_dlpack(dtype_),
          .shape = const_cast<int64_t*>(shape_.data()),
          .strides = const_cast<int64_t*>(strides_.data()),
          .byte_offset = 0};
}

bool Tensor::is_dense() const {
  int64_t expected = 1;
  for (size_t axis = shape_.size(); axis-- > 0;) {
    if (shape_[axis] != 1 && strides_[axis] != expected) return size() == 0;
    expected *= shape_[axis];
  }
  return true;
}

int64_t Tensor::size() const {
  int64_t count = 1;
  for (const int64_t extent : shape_) count *= extent;
  return count;
}

size_t Tensor::span_bytes(DType dtype, const Extents& shape, const Extents& strides) {
  int64_t elements = 1;
  bool overflow = false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < 0 || (strides[axis] < 0 && shape[axis] > 1)) {
      throw error({}, "shape {} and strides {} may not be negative", format_shape(shape), format_shape(strides));
    }
    int64_t reach = 0;
    overflow |= __builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach);
    overflow |= __builtin_add_overflow(elements, reach, &elements);
  }
  if (std::ranges::count(shape, 0) > 0) return 0;
  int64_t bytes = 0;
  if (overflow || __builtin_mul_overflow(elements, bytes_of(dtype), &bytes)) {
    throw error({}, "a tensor of shape {} is too large", format_shape(shape));
  }
  return bytes;
}

std::byte* Tensor::address_of(int64_t index) const {
  int64_t offset = 0;
  for (size_t axis = shape_.size(); axis-- > 1;) {
    offset += index % shape_[axis] * strides_[axis];
    index /= shape_[axis];
  }
  if (!shape_.empty()) offset += index * strides_[0];
  return static_cast<std::byte*>(data()) + offset * bytes_of(dtype_);
}

Scalar Tensor::get(int64_t index) const {
  Scalar value{dtype_, 0};
  std::memcpy(&value.bits, address_of(index), bytes_of(dtype_));
  return value;
}

void Tensor::set(int64_t index, Scalar value) const {
  if (value.dtype != dtype_) value = value.cast(dtype_);
  std::memcpy(address_of(index), &value.bits, bytes_of(dtype_));
}

Extents Tensor::coordinates(int64_t index) const {
  Extents at(shape_.size());
  for (size_t axis = shape_.size(); axis-- > 0;) {
    at[axis] = index % shape_[axis];
    index /= shape_[axis];
  }
  return at;
}

Tensor Tensor::converted(DType dtype, Extents strides) const {
  Tensor result(dtype, shape_, std::move(strides));
  if (dtype == dtype_ && result.strides_ == strides_) {
    if (size() > 0) std::memcpy(result.data(), data(), span_bytes());
    return result;
  }
  for (int64_t index = 0, count = size(); index < count; ++index) result.set(index, get(index));
  return result;
}

}  // namespace tilec
