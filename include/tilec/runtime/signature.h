#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "tilec/ir/module.h"
#include "tilec/runtime/tensor.h"

namespace tilec {

/// A tensor, a scalar, or nothing: an output to allocate, or a tensor that the kernel never touches.
using Argument = std::variant<std::monostate, Tensor, Scalar>;
using Arguments = std::vector<Argument>;

struct Parameter {
  std::string name;
  Var var;
  Buffer buffer;  ///< null for a scalar
  bool read = false;
  bool written = false;
};

/// The parameters of a module's entry function, and what the module does with each.
std::vector<Parameter> parameters_of(const Module& module);

/// The values of variables on the host: scalar arguments, run-time sizes, and addresses for handles.
class HostValues {
 public:
  void set(const Var& var, Scalar value) { values_.insert_or_assign(var.get(), value); }
  bool has(const Object& var) const { return values_.contains(var.get()); }

  /// Throws a Diagnostic if `expr` reads memory or a variable that has no value.
  Scalar evaluate(const Expr& expr) const;
  Extents evaluate(const Exprs& sizes) const;
  /// The declared strides, or else the dense ones.
  Extents strides_of(const Buffer& buffer) const;
  /// The same for a tensor that is yet to be made: a stride variable without a value is first set as if dense.
  Extents choose_strides(const Buffer& buffer);

 private:
  std::unordered_map<const Node*, Scalar> values_;
};

/// Finds the run-time sizes from the shapes and strides of the arguments that are given, linear forms such as `n + 1`
/// included. It checks nothing. `strides` says whether to look at strides too.
HostValues solve_sizes(std::span<const Parameter> parameters, std::span<const Argument> arguments, bool strides = true);

/// Solves the sizes and checks one argument for each parameter: its kind, type, shape and strides, and that nothing
/// written is also another argument. Throws a Diagnostic that names the parameter.
HostValues bind_arguments(std::span<const Parameter> parameters, std::span<const Argument> arguments);

}  // namespace tilec
