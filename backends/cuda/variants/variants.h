#pragma once

#include "tilec/dispatch/dispatcher.h"

namespace tilec::cuda {

void add_mma_gemm(Dispatcher& table);
void add_cp_async_copy(Dispatcher& table);

}  // namespace tilec::cuda
