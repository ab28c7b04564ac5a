#include "src/support/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "src/support/errors.h"
#include "src/support/files.h"
#include "src/support/platform.h"

namespace tilec {
namespace {

std::string reason(int code) { return std::generic_category().message(code); }

bool is_program(const std::string& path) {
  std::error_code ignored;
  return access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path, ignored);
}

}  // namespace

std::optional<std::string> find_program(const std::vector<std::string>& names) {
  const char* search_path = std::getenv("PATH");
  for (const std::string& name : names) {
    const bool is_path = name.find('/') != std::string::npos;
    if (is_path && is_program(name)) return std::filesystem::absolute(name);
    for (std::string_view rest = is_path || search_path == nullptr ? "" : search_path; !rest.empty();) {
      const std::string_view folder = rest.substr(0, rest.find(':'));
      rest.remove_prefix(std::min(folder.size() + 1, rest.size()));
      if (const std::string path = fmt::format("{}/{}", folder, name); is_program(path))
        return std::filesystem::absolute(path);
    }
  }
  return std::nullopt;
}

TemporaryFolder::TemporaryFolder() {
  std::error_code missing;
  const std::filesystem::path parent = std::filesystem::temp_directory_path(missing);
  path_ = std::filesystem::absolute(missing ? "/tmp" : parent) / "tilec_XXXXXX";
  if (mkdtemp(path_.data()) == nullptr) throw error({}, "cannot make the folder '{}': {}", path_, reason(errno));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Process::Process(const std::vector<std::string>& words, std::string error_file) : error_file_(std::move(error_file)) {
  const auto pair = make_socket_pair();
  if (!pair) throw Unavailable(fmt::format("cannot start '{}': {}", words.front(), reason(errno)));
  const std::array<int, 2>& ends = *pair;
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, error_file_.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  const int failure = posix_spawn(&id_, arguments.front(), &files, nullptr, arguments.data(), environment_variables());
  posix_spawn_file_actions_destroy(&files);
  close(ends[1]);
  socket_ = ends[0];
  if (failure == 0) return;
  close(socket_);
  throw Unavailable(fmt::format("cannot start '{}': {}", words.front(), reason(failure)));
}

Process::~Process() {
  if (!status_) kill(id_, SIGKILL);
  wait();
  close(socket_);
}

void Process::send(std::string_view line) const {
  const std::string whole = fmt::format("{}\n", line);
  ::send(socket_, whole.data(), whole.size(), MSG_NOSIGNAL);  // if the child is gone, `receive` says so
}

std::optional<std::string> Process::receive(Deadline deadline) {
  using std::chrono::milliseconds;
  constexpr milliseconds kLongestWait(60'000);
  std::string line;
  while (!status_) {
    const auto left = std::chrono::ceil<milliseconds>(deadline - std::chrono::steady_clock::now());
    pollfd waiting{.fd = socket_, .events = POLLIN};
    if (poll(&waiting, 1, static_cast<int>(std::clamp(left, milliseconds(0), kLongestWait).count())) <= 0) {
      if (left > milliseconds(0)) continue;
      timed_out_ = true;
      kill(id_, SIGKILL);
      break;
    }
    char next = 0;
    if (read(socket_, &next, 1) != 1) break;
    if (next == '\n') return line;
    line += next;
  }
  return std::nullopt;
}

int Process::wait() {
  int raw = 0;
  while (!status_) {
    if (waitpid(id_, &raw, 0) < 0 && errno == EINTR) continue;
    status_ = WIFSIGNALED(raw) ? -WTERMSIG(raw) : WEXITSTATUS(raw);
  }
  return *status_;
}

std::string Process::errors() const {
  std::string text = read_file(error_file_);
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace tilec
