#pragma once

namespace tilec::cuda {

/// Registers the back end with its ops, variants and passes.
void register_backend();

}  // namespace tilec::cuda
