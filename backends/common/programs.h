#pragma once

#include <optional>
#include <string>
#include <vector>

// Running a toolchain that is a program.

namespace tilec {

/// A new empty folder that is removed with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

/// The path of the first of `names` that is a program. A name without a slash is looked up on PATH.
std::optional<std::string> find_program(const std::vector<std::string>& names);

struct ProgramResult {
  bool succeeded = false;
  std::string messages;  ///< its standard output and error
};

/// Runs `words[0]`, a path, in `folder` and with no shell. Throws Unavailable if it cannot be started.
ProgramResult run_program(const std::vector<std::string>& words, const TemporaryFolder& folder);

}  // namespace tilec
