#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tilec/pass/pass.h"
#include "tilec/runtime/signature.h"

namespace tilec {

struct CheckOptions {
  /// Across a pass that changes rounding, and for sums of float atomics; by default they follow the narrowest float
  /// type. Everything else must keep every bit.
  std::optional<double> rtol;
  std::optional<double> atol;
  /// The interpreter's work for one stage on one set of inputs. Of a larger grid only a sample runs.
  int64_t max_steps = int64_t{1} << 28;
  /// Of the inputs that are drawn, and of the sample.
  uint64_t seed = 0;
  /// The parameters whose arguments give only a shape, and whose values are to be drawn.
  std::vector<std::string> placeholders;
  /// Passes that the pipeline works without. One is blamed for a fault that it causes but that only a later stage
  /// shows.
  std::vector<std::string> on_trial;
  /// Builds the last stage, and runs it on the device, in place on host arguments. It may be null, or throw
  /// Unavailable.
  std::function<void(const Module& lowered, const Arguments& arguments)> run_generated;
};

/// What a Finding names as its pass if the last stage is right and its generated code is not. That has no `run`.
inline constexpr const char* kCodeGeneration = "code generation";

/// What the passes so far have written out, and so what a stage must be free of races with.
enum class Placed : uint8_t { Nothing, GlobalBarriers, Barriers, BarriersAndFences };

struct Finding {
  enum class Kind : uint8_t {
    Agrees,
    WrongResult,
    Fault,         ///< a race, a deadlock, a bad access
    Crash,         ///< the pass threw, or gave invalid IR
    BadProgram,    ///< the program faults before any pass
    Inconclusive,  ///< nothing is wrong in what was checked, but something was not
  };

  Kind kind = Kind::Agrees;
  /// What is wrong and where, with the user's lines.
  std::string report;
  /// For a wrong result, a fault or a crash: the pass to blame, and the IR that entered it.
  Pass pass;
  Module input;
  Placed placed = Placed::Nothing;  ///< in `input`
  Arguments arguments;              ///< those that showed it
  size_t input_set = 0;             ///< their place among the sets of inputs; 0 for the caller's
  /// How much ran.
  std::string coverage;

  bool blames_pass() const { return kind == Kind::WrongResult || kind == Kind::Fault || kind == Kind::Crash; }
};

/// Runs the program before the pipeline and after each pass, and blames the first that changes the result or brings a
/// fault. It runs on `arguments`, which are left as they are, and on tensors of their shapes with values of other
/// scales. The passes named in `skipped` are left out; one that would have prevented the failure takes the blame. So is
/// a pass left out whose assumptions the arguments break.
Finding bisect(const Module& module, const std::vector<Pass>& pipeline, const PassContext& context,
               const Arguments& arguments, const std::vector<std::string>& skipped = {},
               const CheckOptions& options = {});

/// Shrinks the IR that entered the blamed pass, for as long as it runs cleanly and that pass still breaks it in the
/// same way. `arguments` and `options` are those given to `bisect`; the finding's own arguments count if it has any.
Module reduce(const Finding& finding, const PassContext& context, const Arguments& arguments,
              const CheckOptions& options = {});

}  // namespace tilec
