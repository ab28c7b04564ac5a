#pragma once

namespace tilec::rocm {

/// Registers the names of `tilelang.rocm.language`.
void register_dialect();

/// The part of that which deals with the emitters.
void register_emitter_names();

}  // namespace tilec::rocm
