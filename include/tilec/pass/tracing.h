#pragma once

#include "tilec/diff/trace.h"
#include "tilec/pass/manager.h"

namespace tilec {

/// Records a compilation as a Trace.
class TraceRecorder : public Instrument {
 public:
  const Trace& trace() const { return trace_; }

  void start(const Module& input, const PassContext& context) override;
  void after(const Pass& pass, const PassResult& result) override;
  void failed(const Pass& pass, const PassResult& result, std::string_view error) override;
  void emitted(std::string_view source) override;
  void explained(std::string_view json) override { trace_.explanation = json; }

 protected:
  Trace::Stage& last_stage() { return trace_.stages.back(); }

 private:
  Trace trace_;
  Module last_;
};

enum class PassDiffMode : uint8_t { Off, Terminal, Html, Both };

/// Reads a value of TILELANG_PASS_DIFF.
PassDiffMode parse_pass_diff_mode(std::string_view value);

/// An instrument for one compilation that shows each pass on standard error, writes a report of its own in `folder`,
/// or both. Null for Off. A folder that cannot be written costs one warning.
std::shared_ptr<Instrument> make_pass_diff_instrument(PassDiffMode mode, std::string folder);

/// TILELANG_PASS_DIFF_OUTPUT, or its default.
std::string pass_diff_folder();

/// The instrument that the environment asks for now, or null. Every PassManager adds it.
std::shared_ptr<Instrument> pass_diff_hook();

/// Whether that instrument writes a report.
bool pass_diff_hook_writes_report();

/// The hook is installed from the start. Uninstalled, it ignores the environment. Installing it makes the folder for
/// reports, if any are asked for. Both calls may be repeated.
void install_pass_diff_hook();
void uninstall_pass_diff_hook();

}  // namespace tilec
