#pragma once

#include "src/script/kernel/trace.h"

namespace tilec::script {

/// trace_function, which also names the tensors that were declared with a 4-bit type. The IR has only their bytes.
Value trace_function(Evaluator& ev, Function& function, NamedValues given, std::set<std::string>& packed);

}  // namespace tilec::script
