#include "backends/common/programs.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "src/support/errors.h"
#include "src/support/files.h"

namespace tilec {
namespace {

bool is_program(const std::string& path) {
  std::error_code ignored;
  return access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path, ignored);
}

std::string describe(int code) { return std::generic_category().message(code); }

}  // namespace

TemporaryFolder::TemporaryFolder() {
  const char* root = std::getenv("TMPDIR");
  path_ = std::filesystem::absolute(root != nullptr && *root != '\0' ? root : "/tmp") / "tilec-XXXXXX";
  if (mkdtemp(path_.data()) == nullptr) throw error({}, "cannot make the folder '{}': {}", path_, describe(errno));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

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

ProgramResult run_program(const std::vector<std::string>& words, const TemporaryFolder& folder) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  const std::string log = folder / "messages";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, (folder / ".").c_str());
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                   S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int failure = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw Unavailable(fmt::format("cannot run '{}': {}", words[0], describe(failure)));
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return {WIFEXITED(status) && WEXITSTATUS(status) == 0, read_file(log)};
}

}  // namespace tilec
