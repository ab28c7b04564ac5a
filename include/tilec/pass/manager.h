#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tilec/pass/pass.h"

namespace tilec {

/// What one pass did.
struct PassResult {
  Module module;  ///< for a pass that failed, what entered it
  std::vector<Remark> remarks;
  double milliseconds = 0;
};

/// An observer of one compilation. What it throws ends the compilation.
class Instrument {
 public:
  virtual ~Instrument() = default;

  virtual void start(const Module& /*input*/, const PassContext& /*context*/) {}
  virtual void before(const Pass& /*pass*/, const Module& /*input*/) {}
  virtual void after(const Pass& /*pass*/, const PassResult& /*result*/) {}
  /// Nothing follows a failure.
  virtual void failed(const Pass& /*pass*/, const PassResult& /*result*/, std::string_view /*error*/) {}
  /// The back end has made source code of the last pass's result. This follows `finish`.
  virtual void emitted(std::string_view /*source*/) {}
  virtual void finish() {}
  /// Takes what `tilec explain --json` says of the result. This follows `finish`, and only while a report is written.
  virtual void explained(std::string_view /*json*/) {}
};

using Instruments = std::vector<std::shared_ptr<Instrument>>;

/// Runs the passes of one compilation. It adds the instrument that TILELANG_PASS_DIFF asks for by itself.
class PassManager {
 public:
  /// The verifier runs after each pass if `verify` is set or if there is any instrument.
  explicit PassManager(Instruments instruments = {}, bool verify = false);

  /// Checks the form that each pass needs and records the form that it gives. A Diagnostic, UsageError or Unavailable
  /// passes through. Any other failure, invalid IR included, becomes an InternalError that names the pass and the file
  /// in which its input was saved.
  Module run(const Module& input, std::span<const Pass> passes, PassContext& context) const;

  void report_source(std::string_view source) const;
  void report_explanation(std::string_view json) const;

 private:
  Module run_one(const Pass& pass, const Module& input, PassContext& context) const;

  Instruments instruments_;
  bool verify_;
};

/// One pass with its forms checked and recorded, and no instrument or verifier.
Module run_pass(const Pass& pass, const Module& input, PassContext& context);

/// The context of a module for a target, with the entry function's own configs and flags.
PassContext make_pass_context(const Module& module, Target target);

/// Removes every pass called `name`, or turns off that part of a pass. Throws UsageError if there is none or if it is
/// not skippable.
void skip_pass(std::vector<Pass>& pipeline, std::string_view name);
/// Puts `pass` after the first one that is, or has a part, called `after`. Throws UsageError if there is none.
void insert_pass(std::vector<Pass>& pipeline, Pass pass, std::string_view after);
/// "ThreadSync" and "ThreadSync(shared)" both name the pass `ThreadSync(shared)`.
bool is_called(const Pass& pass, std::string_view name);

}  // namespace tilec
