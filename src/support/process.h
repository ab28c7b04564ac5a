#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace tilec {

/// The path of the first of `names` that is a program. A name without a slash is looked up on PATH.
std::optional<std::string> find_program(const std::vector<std::string>& names);

/// A new folder among the temporary files, removed with this object.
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

/// A child process, which is killed with this object if it still runs. Its standard input is a socket on which lines
/// go both ways. Its standard output is dropped, and its standard error is kept in a file.
class Process {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  /// The first word is the program's path. Throws Unavailable if it cannot be started.
  Process(const std::vector<std::string>& words, std::string error_file);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void send(std::string_view line) const;
  /// The next line, without its end. Nothing if the child ends, or if the deadline passes, which kills it.
  std::optional<std::string> receive(Deadline deadline);
  bool timed_out() const { return timed_out_; }

  /// Waits for the end. Gives the exit status, or the signal's number negated.
  int wait();
  /// What it wrote to standard error, without the last line's end.
  std::string errors() const;

 private:
  std::string error_file_;
  pid_t id_ = 0;
  int socket_ = -1;
  std::optional<int> status_;
  bool timed_out_ = false;
};

}  // namespace tilec
