// One process of a sweep; see src/driver/tune.cpp. It talks to the tuner through its standard input.
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "src/debug/input_trial.h"
#include "src/support/errors.h"
#include "src/support/hash.h"
#include "src/support/platform.h"
#include "tilec/runtime/npy.h"
#include "tools/tilec/execution.h"

namespace tilec::cli {
namespace {

constexpr double kCandidateMilliseconds = 100;

void tell_tuner(const std::string& line) {
  if (dprintf(STDIN_FILENO, "%s\n", line.c_str()) < 0) throw UsageError("tune-worker is for tilec tune to start");
}

/// Candidates may differ in their scratch tensors, which then have no file.
std::string file_for(const std::string& prefix, const Parameter& parameter, const Tensor& tensor) {
  const std::string identity =
      fmt::format("{} {} {}", parameter.name, name_of(tensor.dtype()), format_shape(tensor.shape()));
  return fmt::format("{}{:016x}.npy", prefix, hash_bytes(identity));
}

class Worker {
 public:
  explicit Worker(const Options& options)
      : options_(options),
        target_(prepare(options)),
        inputs_(read_inputs(options)),
        module_(load_kernel(options, target_, inputs_)),
        parameters_(parameters_of(module_)),
        initial_(make_arguments(module_, inputs_, options.seed)) {}

  /// The results are the interpreter's or, if that is too much work, the device's.
  ExitStatus save_reference() const {
    Arguments results = with_own_outputs(initial_, parameters_);
    if (!interprets(results, {})) {
      const Kernel kernel = compile(module_, compile_options(options_, target_));
      const Arguments fresh = with_own_outputs(initial_, parameters_);
      results = run_once(kernel, upload(kernel, fresh), fresh);
      if (!agrees_on_some_blocks(results)) return kFound;
    }
    for (size_t n = 0; n < parameters_.size(); ++n) {
      if (!parameters_[n].written) continue;
      const auto& result = std::get<Tensor>(results[n]);
      save_npy(file_for(options_.save, parameters_[n], result), result);
    }
    tell_tuner("0");
    return kDone;
  }

  ExitStatus check_and_time() const {
    const Kernel kernel = compile(module_, compile_options(options_, target_));
    const Arguments on_device = upload(kernel, initial_);
    const std::map<size_t, Tensor> expected = load_expected();
    tell_tuner("ready");
    if (std::getchar() == EOF) return kDone;
    const Arguments results = run_once(kernel, on_device, initial_);
    for (const auto& [n, want] : expected) {
      if (!agrees(options_, module_, target_, parameters_[n], std::get<Tensor>(results[n]), want)) return kFound;
    }
    tell_tuner(fmt::format("{}", time_launches(kernel, on_device, kCandidateMilliseconds).median_ms));
    return kDone;
  }

 private:
  std::optional<InterpreterReport> interprets(const Arguments& arguments, InterpreterOptions how) const {
    how.warp_size = static_cast<int>(target_.warp_size);
    how.max_steps = options_.max_steps > 0 ? options_.max_steps : CheckOptions().max_steps;
    try {
      return interpret(module_, arguments, how);
    } catch (const Inconclusive&) {
      return std::nullopt;
    }
  }

  /// Interprets a few blocks where that is sound, and compares the elements that they write.
  bool agrees_on_some_blocks(const Arguments& results) const {
    if (!has_independent_blocks(module_)) return true;
    const Arguments sampled = with_own_outputs(initial_, parameters_);
    const auto is_sample = [](int64_t block, int64_t count) { return block == 0 || block + 1 == count; };
    const auto report = interprets(sampled, {.run_block = is_sample, .record_writers = true});
    for (size_t n = 0; report && n < parameters_.size(); ++n) {
      if (!parameters_[n].written) continue;
      const auto& want = std::get<Tensor>(sampled[n]);
      const auto& got = std::get<Tensor>(results[n]);
      const int64_t element = bytes_of(want.dtype());
      for (int64_t offset = 0, end = static_cast<int64_t>(want.span_bytes()) / element; offset < end; ++offset) {
        if (report->writers[n].at(offset)) continue;
        std::copy_n(static_cast<const char*>(got.data()) + offset * element, element,
                    static_cast<char*>(want.data()) + offset * element);
      }
      if (!agrees(options_, module_, target_, parameters_[n], got, want)) return false;
    }
    return true;
  }

  std::map<size_t, Tensor> load_expected() const {
    std::map<size_t, Tensor> expected;
    for (size_t n = 0; n < parameters_.size(); ++n) {
      const auto* tensor = std::get_if<Tensor>(&initial_[n]);
      const std::string file = tensor != nullptr ? file_for(options_.expect, parameters_[n], *tensor) : "";
      if (std::filesystem::exists(file)) expected[n] = load_npy(file).converted(tensor->dtype());
    }
    if (expected.empty()) throw error({}, "it has no output of the same name, type and shape as the reference's");
    return expected;
  }

  const Options& options_;
  const Target target_;
  const Inputs inputs_;
  const Module module_;
  const std::vector<Parameter> parameters_;
  const Arguments initial_;
};

}  // namespace

ExitStatus tune_worker_command(const Options& options) {
  end_with_parent();  // a kernel that hangs must not outlive the tuner
  const Worker worker(options);
  return options.save.empty() ? worker.check_and_time() : worker.save_reference();
}

}  // namespace tilec::cli
