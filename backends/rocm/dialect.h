#pragma once

namespace tilec::rocm {

/// Registers the names of `tilelang.rocm.language`.
void register_dialect();

}  // namespace tilec::rocm
