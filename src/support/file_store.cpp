#include "tilec/support/file_store.h"

#include <filesystem>

#include "src/support/files.h"

namespace tilec {
namespace {

namespace fs = std::filesystem;

std::string key_of(const std::string& path) { return (fs::current_path() / path).lexically_normal(); }

}  // namespace

std::string FileStore::read(const std::string& path, size_t max_bytes) {
  const std::string key = key_of(path);
  const std::scoped_lock lock(mutex_);
  if (const auto known = texts_.find(key); known != texts_.end()) return known->second;
  return texts_.emplace(key, read_file(path, max_bytes)).first->second;
}

FileStore::Kind FileStore::kind_of(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = kinds_.try_emplace(key_of(path), Kind::Missing);
  if (is_new) {
    std::error_code counts_as_missing;
    const fs::file_status status = fs::status(path, counts_as_missing);
    if (fs::is_regular_file(status)) entry->second = Kind::File;
    if (fs::is_directory(status)) entry->second = Kind::Folder;
  }
  return entry->second;
}

}  // namespace tilec
