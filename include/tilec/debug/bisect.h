#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tilec/pass/pass.h"
#include "tilec/runtime/signature.h"

namespace tilec {

struct CheckOptions {
  /// Across a pass that changes rounding; by default they follow the narrowest float type. Other passes must keep
  /// every bit.
  std::optional<double> rtol;
  std::optional<double> atol;
  /// The interpreter's work for one stage. A larger grid is sampled if its blocks are independent.
  int64_t max_steps = int64_t{1} << 28;
};

struct Finding {
  enum class Kind : uint8_t {
    Agrees,
    WrongResult,
    Fault,         ///< a race, a deadlock, a bad access
    Crash,         ///< the pass threw, or gave invalid IR
    BadProgram,    ///< the program faults before any pass
    Inconclusive,  ///< an opaque op, or too much work
  };

  Kind kind = Kind::Agrees;
  /// What is wrong and where, with the user's lines.
  std::string report;
  /// For a wrong result, a fault or a crash: the pass to blame, and the IR that entered it.
  Pass pass;
  Module input;

  bool blames_pass() const { return kind == Kind::WrongResult || kind == Kind::Fault || kind == Kind::Crash; }
};

/// Runs the program on `arguments`, which are left as they are, before the pipeline and after each pass, and blames
/// the first that changes the result or brings a fault. The passes named in `skipped` are left out; one that would
/// have prevented the failure takes the blame. So is a pass left out whose assumptions the arguments break.
Finding bisect(const Module& module, const std::vector<Pass>& pipeline, const PassContext& context,
               const Arguments& arguments, const std::vector<std::string>& skipped = {},
               const CheckOptions& options = {});

/// Shrinks the IR that entered the blamed pass, for as long as it runs cleanly and that pass still breaks it in the
/// same way. `arguments` are those given to `bisect`.
Module reduce(const Finding& finding, const PassContext& context, const Arguments& arguments,
              const CheckOptions& options = {});

}  // namespace tilec
