#pragma once

#include "src/cost/observer.h"
#include "src/pass/pass_names.h"
#include "tilec/driver/compile.h"

namespace tilec {

/// Throws Unavailable if this build lacks the back end.
const Backend& backend_of(const Target& target);

/// Nothing if the back end has no model of its devices.
std::optional<Hardware> hardware_of(const Target& target);

/// The target of the options, with the properties of the device that they name.
Target target_for(const CompileOptions& options);
PassContext context_for(const Module& module, const Target& target, const CompileOptions& options);
/// Refuses unknown pass options, and warns of flags that would change results if the target took flags.
void check_options(const Module& module, const Target& target, const CompileOptions& options);
/// Whether the toolchain is asked to record lines, which should then be the user's.
bool wants_line_directives(const PassContext& context);
/// The options of the general version of a kernel.
CompileOptions without_assumptions(CompileOptions options);

/// Empty if it is not set.
std::string environment(const char* variable);

/// One trip through a target's pipeline.
class Lowering {
 public:
  Lowering(const Module& module, const Target& target, const CompileOptions& options);

  const Module& module() const { return module_; }
  /// Whether the pass that makes assumptions ran.
  bool assumes() const { return assumes_; }
  std::string source() const;
  std::string build(Artifact artifact) const;

 private:
  const Backend& backend_;
  std::shared_ptr<cost::Observer> observer_;  ///< only while a report is written
  PassManager manager_;
  PassContext context_;
  Module module_;
  bool use_cache_;
  bool assumes_ = false;
};

}  // namespace tilec
