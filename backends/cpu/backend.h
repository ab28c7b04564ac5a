#pragma once

namespace tilec::cpu {

/// Registers the CPU back end with its op, variants and passes.
void register_backend();

}  // namespace tilec::cpu
