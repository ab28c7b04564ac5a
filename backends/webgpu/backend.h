#pragma once

namespace tilec::webgpu {

/// Registers the back end with its op, variants and passes.
void register_backend();

}  // namespace tilec::webgpu
