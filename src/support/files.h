#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tilec {

/// The bytes of a file. Throws a Diagnostic if it cannot be read or holds more than `max_bytes`.
std::string read_file(const std::string& path, size_t max_bytes = static_cast<size_t>(-1));

/// Replaces the file in one step, so that a reader sees the old content or the new. Throws a Diagnostic on failure.
/// A link stays, and its file is replaced. A device, a pipe or an open descriptor, such as /dev/stdout, is written in
/// place.
void write_file_atomically(const std::string& path, std::string_view content);

}  // namespace tilec
