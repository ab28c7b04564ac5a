#pragma once

#include <fmt/core.h>
#include <sys/stat.h>

#include <string>

#include "src/support/platform.h"

namespace tilec {

/// Text that changes when a file is replaced: its size and time. Empty if there is no such file.
inline std::string file_identity(const std::string& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return {};
  const timespec changed = modification_time(file);
  return fmt::format("[{} bytes at {}.{:09}]", file.st_size, changed.tv_sec, changed.tv_nsec);
}

}  // namespace tilec
