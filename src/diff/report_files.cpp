#include "src/diff/report_files.h"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include <fmt/core.h>

#include "src/diff/html_view.h"
#include "src/support/files.h"

namespace tilec {
namespace {

constexpr size_t kLongestName = 64;
constexpr std::string_view kIndexHeading = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="dark light"><title>Pass Diff Reports</title>
<body style="font: 15px/1.7 system-ui, sans-serif; margin: 2rem"><h1>Pass Diff Reports</h1><ol>
)";

/// Adds `text` to a file, after `heading` if the file is new. Other writers wait.
void append(const std::string& path, std::string_view text, std::string_view heading = {}) {
  std::FILE* file = std::fopen(path.c_str(), "abe");
  if (file == nullptr) throw std::system_error(errno, std::generic_category(), path);
  flock(fileno(file), LOCK_EX);
  std::string bytes(lseek(fileno(file), 0, SEEK_END) == 0 ? heading : "");
  bytes += text;
  const bool complete = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  if (std::fclose(file) != 0 || !complete) throw std::system_error(errno, std::generic_category(), path);
}

std::string claim_file(const std::filesystem::path& folder, const std::string& kernel) {
  std::string name = kernel.substr(0, kLongestName);
  std::ranges::replace_if(name, [](unsigned char byte) { return std::isalnum(byte) == 0; }, '_');
  std::filesystem::create_directories(folder);
  std::string path = folder / fmt::format("pass_diff_{}_XXXXXX.html", name);
  const int file = mkstemps(path.data(), std::size(".html") - 1);
  if (file < 0) throw std::system_error(errno, std::generic_category());
  close(file);
  return path;
}

}  // namespace

ReportFiles::ReportFiles(const std::string& folder, const Trace& trace) : path_(claim_file(folder, trace.kernel)) {
  write_file_atomically(path_, html_opening(trace));
  const std::filesystem::path page(path_);
  append(page.parent_path() / "index.html",
         fmt::format("<li><a href=\"{}\">{}</a> {} {}\n", page.filename().string(), escape_html(trace.kernel),
                     escape_html(trace.target), trace.files.empty() ? "" : escape_html(trace.files[0].path)),
         kIndexHeading);
}

void ReportFiles::begin_pass(std::string_view name) const { append(path_, html_pass_begun(name)); }

void ReportFiles::add_last_pass(const Trace& trace) {
  const std::string section = html_pass(trace, trace.stages.size() - 1, ViewOptions().context);
  append(path_, section);
  passes_ += section;
}

void ReportFiles::complete(const Trace& trace) const {
  write_file_atomically(path_, html_opening(trace) + passes_ + html_closing(trace));
  write_file_atomically(std::filesystem::path(path_).replace_extension(".json"), render_json(trace));
}

}  // namespace tilec
