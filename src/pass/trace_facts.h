#pragma once

#include "tilec/diff/trace.h"
#include "tilec/ir/module.h"

namespace tilec {

/// Prints `module` into `text` and gives its facts. Files that its lines come from are added to `files` if new.
Trace::Facts examine(const Module& module, std::string& text, std::vector<Trace::File>& files);

}  // namespace tilec
