#pragma once

#include "backends/common/identifiers.h"
#include "tilec/ir/expr.h"

namespace tilec::webgpu {

/// A literal that holds exactly `text`. Between backticks, lines stay lines.
std::string js_string(std::string_view text, char quote = '"');

/// Prints host expressions as JavaScript that computes what HostValues does, with the helpers of library/launcher.js.
/// An integer is a BigInt.
class JsExpressions {
 public:
  std::string declare(const Var& var) { return names_.declare(var, var.name()) + '_'; }

  /// These throw a Diagnostic for what JavaScript cannot compute.
  std::string operator()(const Expr& expr) const;
  std::string list(const Exprs& exprs) const;
  /// The bits of the value, as a BigInt.
  std::string bits(const Expr& expr) const;

 private:
  std::string print_cast(const Cast& conversion) const;
  std::string print_binary(const Binary& operation) const;
  std::string print_call(const Call& applied) const;

  Identifiers names_;
};

}  // namespace tilec::webgpu
