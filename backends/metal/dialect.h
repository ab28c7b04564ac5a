#pragma once

namespace tilec::metal {

/// Registers the ops and the other names of `tilelang.metal.language`.
void register_dialect();

}  // namespace tilec::metal
