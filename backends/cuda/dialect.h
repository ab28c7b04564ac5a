#pragma once

namespace tilec::cuda {

/// Registers the names of `tilelang.cuda.language` that are not intrinsics, which must be registered first.
void register_dialect();

/// A part of that.
void register_native_names();

}  // namespace tilec::cuda
