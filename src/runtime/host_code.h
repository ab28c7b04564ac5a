#pragma once

#include <string>
#include <unordered_map>

#include "tilec/ir/target.h"
#include "tilec/runtime/launch_plan.h"

// The host side of an ahead-of-time object is generated C. A status is one of the command's exit statuses, and
// `tl_fail(status, format, ...)` records a message and gives the status back.

namespace tilec {

/// The C type that holds a scalar. An address is a uint64_t, and a float narrower than float32 is held as its bits.
std::string c_type(DType dtype);

/// Prints host expressions as C that computes what HostValues does, if it is compiled with -fwrapv.
class HostExpressions {
 public:
  /// The headers and helpers that the printed code needs.
  static std::string prelude();

  /// Gives `var` a name, and returns its type and that name.
  std::string declare(const Var& var);
  void bind(const Var& var, std::string code) { code_.insert_or_assign(var.get(), std::move(code)); }

  /// Throws a Diagnostic for what cannot be computed on the host.
  std::string operator()(const Expr& expr) const;
  /// The value as an argument of a DeviceCall, and back.
  std::string as_bits(const Expr& expr) const;
  static std::string from_bits(DType dtype, const std::string& bits);

 private:
  std::string print_cast(const Cast& conversion) const;
  std::string print_binary(const Binary& operation) const;
  std::string print_call(const Call& applied, const Span& span) const;

  std::unordered_map<const Node*, std::string> code_;
  int names_ = 0;
};

/// Implemented, beside Backend, by a back end whose kernels can be linked into a program.
class ObjectSupport {
 public:
  virtual ~ObjectSupport() = default;

  /// C that defines these, of which the first is called before the others on each launch:
  ///
  ///     static int tl_open(void);
  ///     static int tl_allocate(void** memory, size_t bytes, void* stream);
  ///     static void tl_release(void* memory, void* stream);
  virtual std::string c_runtime(const Target& target) const = 0;
  virtual std::vector<std::string> c_flags() const { return {}; }

  struct Launchers {
    std::string source;
    std::string object;  ///< to be linked with it; may be empty
  };
  /// C that defines, for each device function of the plan by its number:
  ///
  ///     static int PREFIX_N(const int64_t* grid, uint64_t* arguments, void* stream);
  virtual Launchers c_launchers(const LaunchPlan& plan, const std::string& binary, const std::string& prefix) const = 0;
};

}  // namespace tilec
