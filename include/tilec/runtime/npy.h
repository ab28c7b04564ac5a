#pragma once

#include <string>
#include <string_view>

#include "tilec/runtime/tensor.h"

namespace tilec {

/// Reads a NumPy file of version 1, 2 or 3, in either order and byte order, as a dense host tensor.
/// Throws a Diagnostic that names the file and what is wrong with it.
Tensor load_npy(const std::string& path);
Tensor decode_npy(std::string_view bytes, const std::string& name);

/// Writes the logical elements of a host tensor.
void save_npy(const std::string& path, const Tensor& tensor);
std::string encode_npy(const Tensor& tensor);

/// The type that holds `dtype` in a NumPy file: float32 for bfloat16 and float8, else the type itself.
DType npy_dtype(DType dtype);

}  // namespace tilec
