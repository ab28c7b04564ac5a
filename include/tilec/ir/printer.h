#pragma once

#include <string>
#include <vector>

#include "tilec/ir/object.h"

namespace tilec {

/// Any node as script. The text of a Module or a PrimFunc loads back structurally equal; see docs/ir.md.
/// A module, a function or a statement ends in a newline; an expression, a buffer or a region does not.
std::string to_script(const Object& node);

struct ScriptLine {
  std::string text;  ///< without its newline
  Object node;       ///< the statement or function that the line belongs to; null for a blank line
  Span span;         ///< of that node, or else of the nearest one around it that has a span
  /// The bytes of `text` that show the marked node; the length is 0 on other lines.
  size_t mark_start = 0;
  size_t mark_length = 0;
};

/// The lines of `to_script(node)`, each with its origin. The first place that shows `marked` is marked.
std::vector<ScriptLine> to_script_lines(const Object& node, const Object& marked = {});

}  // namespace tilec
