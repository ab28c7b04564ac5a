#pragma once

#include "tilec/pass/pass.h"

namespace tilec::rocm {

Pass transpose_tiles();

}  // namespace tilec::rocm
