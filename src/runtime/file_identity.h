#pragma once

#include <fmt/core.h>
#include <sys/stat.h>

#include <string>

namespace tilec {

/// Text that changes when a file is replaced: its size and time. Empty if there is no such file.
inline std::string file_identity(const std::string& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return {};
  return fmt::format("[{} bytes at {}.{:09}]", file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

}  // namespace tilec
