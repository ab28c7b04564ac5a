#pragma once

#include <string>
#include <vector>

namespace tilec {

/// Calls `register_all`, and notes that what it registers is part of the library.
void register_as_built_in(void (*register_all)());

/// Whether a plug-in, or the program itself, has added anything that might change how a kernel is lowered.
bool is_extended();

/// The same, or a pass or a back end, which act only where they are named.
bool has_registered_anything();

std::vector<std::string> plugin_paths();

}  // namespace tilec
