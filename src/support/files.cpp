#include "src/support/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "src/support/errors.h"

namespace tilec {
namespace {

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
  struct stat existing{};
  if (stat(path.c_str(), &existing) == 0 && !S_ISREG(existing.st_mode)) {
    if (!write_in_place(path, content)) throw failure("write", path, errno);
    return;
  }
  const std::string draft = fmt::format("{}.{}.tmp", path, gettid());
  if (!write_in_place(draft, content) || std::rename(draft.c_str(), path.c_str()) != 0) {
    const int code = errno;
    std::remove(draft.c_str());
    throw failure("write", path, code);
  }
}

}  // namespace tilec
