#pragma once

#include "tilec/diff/trace.h"

namespace tilec {

// What the report's script needs of each section, as JSON objects.
std::string input_json(const Trace& trace);
std::string stage_json(const Trace& trace, size_t index);
std::string source_json(const Trace& trace);

}  // namespace tilec
