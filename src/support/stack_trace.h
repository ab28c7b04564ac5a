#pragma once

#include <string>
#include <vector>

namespace tilec {

/// The return addresses of the calling thread, innermost first.
std::vector<void*> capture_stack();

/// One line for each frame, outermost first: its function if that is exported, and its file and offset for addr2line.
std::string format_stack(const std::vector<void*>& frames);

/// A mangled name as it was written.
std::string demangle(const char* name);

}  // namespace tilec
