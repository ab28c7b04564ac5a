// Prints the unified diff of two files, for tools/bench/debugger to time.
#include <cstdio>
#include <exception>

#include "src/support/files.h"
#include "tilec/diff/text_diff.h"

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  const std::string before = tilec::read_file(argv[1]);
  const std::string after = tilec::read_file(argv[2]);
  std::fputs(tilec::unified_diff(tilec::diff_lines(before, after)).c_str(), stdout);
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
