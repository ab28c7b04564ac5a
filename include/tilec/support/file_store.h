#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

namespace tilec {

/// Files as they were when each was first asked about. Paths count by their absolute form. Safe from any thread.
class FileStore {
 public:
  enum class Kind : uint8_t { Missing, File, Folder };

  /// Throws a Diagnostic, and remembers nothing, if the file cannot be read or holds more than `max_bytes`.
  std::string read(const std::string& path, size_t max_bytes);
  /// Anything but a regular file or a folder is Missing.
  Kind kind_of(const std::string& path);

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> texts_;
  std::map<std::string, Kind> kinds_;
};

}  // namespace tilec
