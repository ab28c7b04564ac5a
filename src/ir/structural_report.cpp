#include "src/support/errors.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/structural.h"

namespace tilec {
namespace {

std::string underlined(const Object& root, const AccessPath& path) {
  std::string text;
  for (const ScriptLine& line : to_script_lines(root, path.node)) {
    text += line.text + '\n';
    if (line.mark_length > 0) text += std::string(line.mark_start, ' ') + std::string(line.mark_length, '^') + '\n';
  }
  return text;
}

}  // namespace

void assert_structural_equal(const Object& a, const Object& b, bool map_free_vars) {
  const std::optional<Mismatch> mismatch = get_first_structural_mismatch(a, b, map_free_vars);
  if (!mismatch) return;
  throw error({}, "the trees differ at {} on the left:\n{}and at {} on the right:\n{}", mismatch->lhs.text,
              underlined(a, mismatch->lhs), mismatch->rhs.text, underlined(b, mismatch->rhs));
}

}  // namespace tilec
