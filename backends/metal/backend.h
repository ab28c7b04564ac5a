#pragma once

namespace tilec::metal {

/// Registers the back end with its ops, dialect, variants and passes.
void register_backend();

}  // namespace tilec::metal
