#pragma once

namespace tilec::metal {

/// Registers the names of `tilelang.metal.language`.
void register_dialect();

}  // namespace tilec::metal
