#pragma once

#include <map>
#include <set>
#include <string>

#include "backends/common/identifiers.h"
#include "tilec/ir/stmt.h"
#include "tilec/support/function_ref.h"

namespace tilec::webgpu {

/// The text of a WGSL module as it is written. Any `tl_` name of the files in backends/webgpu/library may be used.
class Code {
 public:
  void line(const std::string& text);
  /// Writes `head {`, what `body` writes, and `}`.
  void block(const std::string& head, FunctionRef<void()> body);
  /// A declaration outside all functions.
  void global(const std::string& text) { globals_ += text + '\n'; }
  void directive(const std::string& text) { directives_.insert(text); }
  /// Each defines a function unless one of that name is there, and returns the name.
  std::string function(const std::string& name, const Vars& parameters, const std::string& result,
                       FunctionRef<void()> body);
  std::string function(const std::string& name, const std::string& signature, FunctionRef<void()> body);

  /// A name for the value, which can be written more than once. A name or a literal stays as it is, and
  /// a value that one statement repeats is computed once.
  std::string named(const std::string& value);

  /// The names of the program all end in an underscore, which no keyword or built-in of WGSL does.
  std::string declare(const Object& node, std::string_view name) { return names_.declare(node, name) + '_'; }
  std::string name_of(const Object& node) const { return names_[node] + '_'; }

  /// The whole module, with what it uses of the library.
  std::string finish() const;

  Span origin;  ///< which each line is marked with, unless it is null

 private:
  void write(const std::string& text);

  Identifiers names_;
  std::set<std::string> directives_;
  std::set<std::string> function_names_;
  std::map<std::string, std::string> recent_;  ///< the values named since the last statement, which nothing has changed
  std::string globals_;
  std::string functions_;
  std::string text_;
  int depth_ = 0;
  int temporaries_ = 0;
};

/// The expression as the operand of an operator.
std::string operand(const std::string& expression);

}  // namespace tilec::webgpu
