#include "tests/common/scratch_folder.h"

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "src/support/files.h"

namespace tilec::testing {

ScratchFolder::ScratchFolder() : path_(std::filesystem::temp_directory_path() / "tilec-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make a scratch folder");
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string ScratchFolder::write(const std::string& name, const std::string& content) const {
  const std::filesystem::path file = *this / name;
  std::filesystem::create_directories(file.parent_path());
  write_file_atomically(file, content);
  return file;
}

}  // namespace tilec::testing
