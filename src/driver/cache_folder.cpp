#include "src/driver/cache_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>
#include <filesystem>

#include "src/driver/lowering.h"
#include "src/support/errors.h"
#include "src/support/files.h"
#include "src/support/hash.h"
#include "src/support/number_text.h"
#include "src/support/platform.h"

namespace tilec {
namespace {

namespace fs = std::filesystem;

// An entry is this line, the checksum of all that follows it, and the key and the fields, each after its size.
constexpr std::string_view kMagic = "tilec-cache 1\n";
constexpr std::string_view kExtension = ".kernel";
constexpr size_t kNameDigits = 16;
constexpr double kDefaultMebibytes = 512;
constexpr time_t kSecondsUntilAbandoned = 3600;

void append_word(std::string& bytes, uint64_t word) { bytes.append(reinterpret_cast<const char*>(&word), sizeof word); }

std::optional<uint64_t> take_word(std::string_view& bytes) {
  uint64_t word = 0;
  if (bytes.size() < sizeof word) return std::nullopt;
  std::memcpy(&word, bytes.data(), sizeof word);
  bytes.remove_prefix(sizeof word);
  return word;
}

std::string encode(const std::string& key, const CacheFolder::Fields& fields) {
  std::string body;
  append_word(body, key.size());
  body += key;
  for (const std::string& field : fields) {
    append_word(body, field.size());
    body += field;
  }
  std::string head(kMagic);
  append_word(head, hash_bytes(body));
  return head + body;
}

std::optional<CacheFolder::Fields> decode(std::string_view bytes, const std::string& key) {
  if (!bytes.starts_with(kMagic)) return std::nullopt;
  bytes.remove_prefix(kMagic.size());
  const std::optional<uint64_t> checksum = take_word(bytes);
  if (checksum != hash_bytes(bytes)) return std::nullopt;
  CacheFolder::Fields fields;
  while (!bytes.empty()) {
    const std::optional<uint64_t> size = take_word(bytes);
    if (!size || *size > bytes.size()) return std::nullopt;
    fields.emplace_back(bytes.substr(0, *size));
    bytes.remove_prefix(*size);
  }
  if (fields.empty() || fields.front() != key) return std::nullopt;
  fields.erase(fields.begin());
  return fields;
}

/// Whether it is the name of an entry or of a draft of one. Nothing else in the folder is ever removed.
bool is_own_name(std::string_view name) {
  if (name.find_first_not_of("0123456789abcdef") != kNameDigits) return false;
  name.remove_prefix(kNameDigits);
  return name == kExtension || (name.starts_with(kExtension) && name.ends_with(".tmp"));
}

std::string default_folder() {
  if (const std::string caches = environment("XDG_CACHE_HOME"); !caches.empty()) return caches + "/tilec";
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.cache/tilec";
}

double requested_mebibytes() {
  constexpr double kMostMebibytes = 1e12;
  const std::string text = environment("TILEC_CACHE_MB");
  if (text.empty()) return kDefaultMebibytes;
  const double size = parse_number<double>(text).value_or(-1);
  if (!(size >= 0)) {
    throw UsageError(fmt::format("TILEC_CACHE_MB must be a number of mebibytes, not '{}'", text));
  }
  return std::min(size, kMostMebibytes);
}

}  // namespace

std::optional<CacheFolder> CacheFolder::from_environment() {
  std::string path = environment("TILEC_CACHE_DIR");
  if (path.empty()) path = default_folder();
  const auto most_bytes = static_cast<uint64_t>(requested_mebibytes() * (1 << 20));
  if (path.empty() || most_bytes == 0) return std::nullopt;
  return CacheFolder(path, most_bytes);
}

std::string CacheFolder::file_of(const std::string& key) const {
  return fmt::format("{}/{:0{}x}{}", path_, hash_bytes(key), kNameDigits, kExtension);
}

std::optional<CacheFolder::Fields> CacheFolder::find(const std::string& key) const {
  const std::string file = file_of(key);
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) return std::nullopt;
  try {
    std::optional<Fields> fields = decode(read_file(file, most_bytes_), key);
    if (fields) utimensat(AT_FDCWD, file.c_str(), nullptr, 0);
    return fields;
  } catch (const Diagnostic&) {
    return std::nullopt;
  }
}

void CacheFolder::store(const std::string& key, const Fields& fields) const {
  const std::string bytes = encode(key, fields);
  const std::string file = file_of(key);
  if (bytes.size() > most_bytes_) return;
  std::error_code ignored;
  // What the folder holds gets executed, so a new one is its owner's alone.
  if (fs::create_directories(path_, ignored)) fs::permissions(path_, fs::perms::owner_all, ignored);
  if (fs::exists(file, ignored) && !fs::is_regular_file(file, ignored) && !fs::remove(file, ignored)) return;
  try {
    write_file_atomically(file, bytes);
  } catch (const Diagnostic&) {
    return;
  }
  trim();
}

void CacheFolder::trim() const {
  struct Entry {
    std::pair<time_t, int64_t> used;
    uint64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  uint64_t total = 0;
  std::error_code failure;
  std::error_code ignored;
  for (fs::directory_iterator item(path_, failure); !failure && item != fs::directory_iterator();
       item.increment(failure)) {
    struct stat file{};
    const fs::path& path = item->path();
    if (!is_own_name(path.filename().native()) || stat(path.c_str(), &file) != 0) continue;
    if (path.extension() != kExtension && file.st_mtime + kSecondsUntilAbandoned < time(nullptr)) {
      fs::remove(path, ignored);
      continue;
    }
    const timespec used = modification_time(file);
    entries.push_back({{used.tv_sec, used.tv_nsec}, static_cast<uint64_t>(file.st_size), path});
    total += file.st_size;
  }
  if (total <= most_bytes_) return;
  std::ranges::sort(entries, {}, &Entry::used);
  for (auto entry = entries.begin(); total > most_bytes_; ++entry) {
    fs::remove(entry->path, ignored);
    total -= entry->bytes;
  }
}

}  // namespace tilec
