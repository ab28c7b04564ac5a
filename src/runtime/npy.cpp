#include "tilec/runtime/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "src/support/errors.h"
#include "src/support/files.h"
#include "src/support/float_format.h"

namespace tilec {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kHeaderAlignment = 64;

/// NumPy's code without the byte order, such as "f4".
std::string type_code(DType dtype) {
  const char kind = dtype == DType::Bool ? 'b' : is_float(dtype) ? 'f' : is_signed_int(dtype) ? 'i' : 'u';
  return kind + std::to_string(bytes_of(dtype));
}

/// Reads the fields of the Python dict at the head of a file.
class Header {
 public:
  Header(std::string_view text, const std::string& file) : text_(text), file_(file) {}

  bool fortran_order() const { return value_of("fortran_order").starts_with("True"); }
  bool big_endian() const { return descr().starts_with('>'); }

  DType dtype() const {
    std::string_view code = descr();
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    for (int n = static_cast<int>(DType::Bool); n <= static_cast<int>(DType::Float64); ++n) {
      const auto type = static_cast<DType>(n);
      if (npy_dtype(type) == type && type_code(type) == code) return type;
    }
    throw error({}, "'{}' holds elements of NumPy type '{}', which is not supported", file_, descr())
        .help("save booleans, integers or floats; bfloat16 and float8 travel as float32");
  }

  Extents shape() const {
    std::string_view rest = value_of("shape");
    if (!rest.starts_with('(')) throw malformed();
    Extents shape;
    for (rest = skip(rest.substr(1), " "); !rest.starts_with(')');) {
      int64_t extent = 0;
      const auto [end, problem] = std::from_chars(rest.data(), rest.data() + rest.size(), extent);
      if (problem != std::errc() || extent < 0) throw malformed();
      shape.push_back(extent);
      rest = skip(rest.substr(end - rest.data()), "L, ");
    }
    return shape;
  }

 private:
  static std::string_view skip(std::string_view text, std::string_view characters) {
    return text.substr(std::min(text.find_first_not_of(characters), text.size()));
  }

  Diagnostic malformed() const { return error({}, "the header of the NumPy file '{}' is malformed", file_); }

  std::string_view value_of(std::string_view key) const {
    const size_t colon = text_.find(':', text_.find(key));
    if (colon == std::string_view::npos) throw malformed();
    return skip(text_.substr(colon + 1), " ");
  }

  std::string_view descr() const {
    const std::string_view value = value_of("descr");
    if (value.starts_with('[')) throw error({}, "'{}' holds a structured array, which is not supported", file_);
    const size_t end = value.empty() ? std::string_view::npos : value.find(value[0], 1);
    if (end == std::string_view::npos) throw malformed();
    return value.substr(1, end - 1);
  }

  std::string_view text_;
  const std::string& file_;
};

Extents column_major_strides(Extents shape) {
  std::ranges::reverse(shape);
  Extents strides = dense_strides(shape);
  std::ranges::reverse(strides);
  return strides;
}

/// Removes the preamble and the header from `bytes`, and returns the header.
std::string_view take_header(std::string_view& bytes, const std::string& name) {
  if (!bytes.starts_with(kMagic)) {
    throw error({}, "'{}' is not a NumPy .npy file", name).help("write it with numpy.save");
  }
  const auto take = [&](size_t count) {
    if (bytes.size() < count) throw error({}, "'{}' is truncated: it ends inside its header", name);
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return taken;
  };
  const int version = static_cast<unsigned char>(take(kMagic.size() + 2)[kMagic.size()]);
  if (version < 1 || version > 3) throw error({}, "'{}' has .npy version {}; 1 to 3 are supported", name, version);
  const std::string_view length_field = take(version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_field.data(), length_field.size());
  return take(length);
}

}  // namespace

DType npy_dtype(DType dtype) {
  const bool unknown_to_numpy = dtype == DType::BFloat16 || is_byte_float(dtype);
  return unknown_to_numpy ? DType::Float32 : dtype;
}

Tensor decode_npy(std::string_view bytes, const std::string& name) {
  const Header header(take_header(bytes, name), name);
  const DType dtype = header.dtype();
  const Extents shape = header.shape();
  const Extents strides = header.fortran_order() ? column_major_strides(shape) : dense_strides(shape);
  const size_t needed = Tensor::span_bytes(dtype, shape, strides);
  if (bytes.size() < needed) {
    throw error({}, "'{}' is truncated: a {} array of shape {} needs {} bytes, and it holds {}", name, name_of(dtype),
                format_shape(shape), needed, bytes.size());
  }
  const Tensor tensor(dtype, shape, strides);
  auto* data = static_cast<char*>(tensor.data());
  bytes.copy(data, needed);
  if (header.big_endian()) {
    for (size_t at = 0; at < needed; at += bytes_of(dtype)) std::reverse(data + at, data + at + bytes_of(dtype));
  }
  return header.fortran_order() ? tensor.converted(dtype) : tensor;
}

Tensor load_npy(const std::string& path) { return decode_npy(read_file(path), path); }

std::string encode_npy(const Tensor& tensor) {
  const DType dtype = npy_dtype(tensor.dtype());
  const Tensor dense = dtype == tensor.dtype() && tensor.is_dense() ? tensor : tensor.converted(dtype);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                                   bytes_of(dtype) == 1 ? '|' : '<', type_code(dtype), format_shape(tensor.shape()));
  const size_t used = kMagic.size() + 4 + header.size() + 1;
  header.append((kHeaderAlignment - used % kHeaderAlignment) % kHeaderAlignment, ' ');
  header += '\n';

  std::string bytes(kMagic);
  bytes += {1, 0, static_cast<char>(header.size() & 0xFF), static_cast<char>(header.size() >> 8)};
  bytes += header;
  bytes.append(static_cast<const char*>(dense.data()), dense.span_bytes());
  return bytes;
}

void save_npy(const std::string& path, const Tensor& tensor) { write_file_atomically(path, encode_npy(tensor)); }

}  // namespace tilec
