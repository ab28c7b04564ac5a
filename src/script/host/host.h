#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "tilec/ir/module.h"
#include "tilec/ir/target.h"
#include "tilec/support/error.h"

// The evaluator inside a running Python, its host. The host runs the program, and the evaluator traces the bodies of
// kernels and macros. Each side asks the other for operations by name, on the items below. The host's lock must be held
// throughout, also when anything here is destroyed.

namespace tilec::script::host {

/// An object of the host's.
class Object {
 public:
  virtual ~Object() = default;
  virtual const void* identity() const = 0;
};

/// A value of the evaluator's, which stays valid for as long as the host holds it, in any thread.
struct Kept;

struct Item;
using Items = std::vector<Item>;

/// None, a scalar, a string or a tuple, which are copied; or something that is shared.
struct Item {
  __extension__ using Int = __int128;
  std::variant<std::monostate, bool, Int, double, std::string, Items, Module, std::shared_ptr<Object>,
               std::shared_ptr<Kept>>
      content;
};

/// An exception of the host's, on its way through the evaluator.
struct Exception {
  std::shared_ptr<Object> object;
};

class Python {
 public:
  virtual ~Python() = default;
  /// Calls a function of the module `tilec._bridge`. Throws Exception.
  virtual Item ask(std::string_view function, const Items& arguments) = 0;
  /// What a name such as "cuda:sm_90a" stands for.
  virtual Target target(std::string_view name) = 0;
};

/// Runs one of the operations of operations.cpp, as a part of the trace that this thread is in, if any. Throws an
/// Exception for whatever goes wrong in the user's program.
Item evaluate(Python& python, std::string_view operation, const Items& arguments);

}  // namespace tilec::script::host
