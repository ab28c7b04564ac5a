#pragma once

#include "tilec/dispatch/dispatcher.h"

namespace tilec::webgpu {

/// A gemm in which each thread keeps a block of the result in registers.
Variant register_gemm();

/// The shared reduction and scan by shuffles, kept within the subgroups that the target is sure to have.
Variant subgroup_reduce();
Variant subgroup_scan();

}  // namespace tilec::webgpu
