#include "src/support/files.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "src/support/errors.h"
#include "src/support/platform.h"

namespace tilec {
namespace {

constexpr int kMostLinks = 40;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

Diagnostic failure(std::string_view verb, const std::string& path, int code) {
  return error({}, "cannot {} '{}': {}", verb, path, std::generic_category().message(code));
}

bool write_in_place(const std::string& path, std::string_view content) {
  std::FILE* file = std::fopen(path.c_str(), "wbe");
  if (file == nullptr) return false;
  const bool complete = content.empty() || std::fwrite(content.data(), 1, content.size(), file) == content.size();
  return std::fclose(file) == 0 && complete;
}

}  // namespace

std::string read_file(const std::string& path, size_t max_bytes) {
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw failure("read", path, errno);
  std::string content;
  std::array<char, 1 << 16> chunk;
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    content.append(chunk.data(), count);
    if (content.size() > max_bytes) throw error({}, "'{}' is larger than the limit of {} bytes", path, max_bytes);
  }
  if (std::ferror(file.get()) != 0) throw failure("read", path, errno);
  return content;
}

void write_file_atomically(const std::string& path, std::string_view content) {
  namespace fs = std::filesystem;
  std::error_code reported_by_the_write;
  fs::path target = path;
  bool is_descriptor = false;
  for (int links = 0; links < kMostLinks; ++links) {
    const fs::path folder =
        fs::canonical(fs::absolute(target, reported_by_the_write).parent_path(), reported_by_the_write);
    is_descriptor = lists_descriptors(folder.string());
    if (is_descriptor || !fs::is_symlink(target, reported_by_the_write)) break;
    target = folder / fs::read_symlink(target, reported_by_the_write);
  }
  const fs::file_status existing = fs::status(path, reported_by_the_write);
  if (is_descriptor || fs::is_symlink(target, reported_by_the_write) ||
      (fs::exists(existing) && !fs::is_regular_file(existing))) {
    if (!write_in_place(path, content)) throw failure("write", path, errno);
    return;
  }
  const std::string draft = fmt::format("{}.{}.tmp", target.string(), thread_number());
  if (!write_in_place(draft, content) || std::rename(draft.c_str(), target.c_str()) != 0) {
    const int code = errno;
    std::remove(draft.c_str());
    throw failure("write", path, code);
  }
}

}  // namespace tilec
