#pragma once

#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

// What POSIX lacks, or Linux and macOS spell differently.

namespace tilec {

/// Bytes that hold the linker's hash of this library. They are read from memory, as the file may have been replaced.
std::string build_identity();

/// A path at which the running program can be started again.
std::string own_executable();

/// Empty if it is not known.
std::string processor_name();

/// The entries `name=value`, and then null.
char** environment_variables();

/// No other living thread of any process has it.
uint64_t thread_number();

/// Whether the entries of a canonical folder stand for open files, which cannot be replaced by renaming.
bool lists_descriptors(const std::string& folder);

timespec modification_time(const struct stat& file);

/// Connected sockets that no program inherits. On failure errno says why.
std::optional<std::array<int, 2>> make_socket_pair();

/// Has this process killed when its parent ends.
void end_with_parent();

}  // namespace tilec
