#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tilec {

/// Values on disk by key, one file each, for any number of processes at once. It takes no locks: a file appears in one
/// step, and holds its whole key and a checksum. Whatever goes wrong with the disk is a miss.
class CacheFolder {
 public:
  using Fields = std::vector<std::string>;

  /// The folder and size that the environment names. Nothing if it names no folder, or a size of 0.
  /// Throws UsageError for a size that is not a number.
  static std::optional<CacheFolder> from_environment();

  CacheFolder(std::string path, uint64_t most_bytes) : path_(std::move(path)), most_bytes_(most_bytes) {}

  std::optional<Fields> find(const std::string& key) const;
  /// Then removes the entries that were used longest ago, until the rest fit.
  void store(const std::string& key, const Fields& fields) const;

 private:
  std::string file_of(const std::string& key) const;
  void trim() const;

  std::string path_;
  uint64_t most_bytes_;
};

}  // namespace tilec
