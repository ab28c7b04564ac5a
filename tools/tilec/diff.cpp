#include <fmt/core.h>

#include "tilec/ir/structural.h"
#include "tools/tilec/common.h"

namespace tilec::cli {

ExitStatus diff_command(const Options& options) {
  const Target target = prepare(options);
  Options other = options;
  other.file = options.other_file;
  const Module left = load_kernel(options, target);
  const Module right = load_kernel(other, target);
  try {
    assert_structural_equal(left, right);
  } catch (const Diagnostic& difference) {
    fmt::print("{}", difference.message());
    return kFound;
  }
  return kDone;
}

}  // namespace tilec::cli
