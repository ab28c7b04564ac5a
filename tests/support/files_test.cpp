#include "src/support/files.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "tests/common/scratch_folder.h"

namespace tilec {
namespace {

TEST(Files, AWriteThroughALinkKeepsTheLink) {
  const testing::ScratchFolder folder;
  std::filesystem::create_symlink("file", folder / "link");
  for (const char* content : {"new", "again"}) {
    write_file_atomically(folder / "link", content);
    EXPECT_TRUE(std::filesystem::is_symlink(folder / "link"));
    EXPECT_EQ(read_file(folder / "file"), content);
  }
}

TEST(Files, ALinkToADescriptorReachesTheFileThatIsOpen) {
  const testing::ScratchFolder folder;
  const int file = open(folder.write("file", "old").c_str(), O_RDONLY | O_CLOEXEC);
  std::filesystem::create_symlink("/proc/self/fd/" + std::to_string(file), folder / "link");
  write_file_atomically(folder / "link", "new");
  std::string seen(3, ' ');
  EXPECT_EQ(read(file, seen.data(), seen.size()), 3);
  EXPECT_EQ(seen, "new");
  EXPECT_TRUE(std::filesystem::is_symlink(folder / "link"));
  close(file);
}

}  // namespace
}  // namespace tilec
