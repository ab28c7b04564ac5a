#pragma once

namespace tilec::rocm {

/// Registers the ops and the other names of `tilelang.rocm.language`.
void register_dialect();

}  // namespace tilec::rocm
