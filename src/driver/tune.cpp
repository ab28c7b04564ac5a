// A sweep. Candidates run in processes of `tilec tune-worker`, so that a crash, a hang or a broken GPU context costs
// only that candidate. A worker says "ready" when it has compiled, waits for "go", and answers with its time.
#include "tilec/driver/tune.h"

#include <unistd.h>

#include <deque>
#include <thread>

#include "src/driver/lowering.h"
#include "src/driver/tuning_records.h"
#include "src/support/errors.h"
#include "src/support/number_text.h"
#include "src/support/process.h"
#include "src/support/shared_library.h"
#include "tilec/c_api.h"
#include "tilec/driver/compile.h"
#include "tilec/runtime/npy.h"

namespace tilec {
namespace {

constexpr size_t kMostCandidates = 100'000;
constexpr unsigned kMostDefaultJobs = 8;
constexpr double kLongestTimeout = 1e8;

std::string text_of(Scalar value) {
  if (is_float(value.dtype)) return fmt::format("{:#}", value.as_double());
  return value.dtype == DType::UInt64 ? std::to_string(value.bits) : std::to_string(value.as_int());
}

/// Where the command lies in an installed tree, or else in a build folder.
std::string own_command() {
  const std::string installed = beside_tilec(TILEC_INSTALLED_COMMAND);
  return access(installed.c_str(), X_OK) == 0 ? installed : beside_tilec("../bin/tilec");
}

std::string describe_inputs(const TuningProblem& problem) {
  std::string text;
  for (const auto& [name, input] : problem.inputs) {
    const auto* tensor = std::get_if<Tensor>(&input);
    const auto* scalar = std::get_if<Scalar>(&input);
    if (tensor == nullptr && scalar == nullptr) throw UsageError(fmt::format("the input '{}' has no value", name));
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name,
                        tensor != nullptr ? format_shape(tensor->shape()) : text_of(*scalar));
  }
  return text;
}

/// Keeps the records of one device, since times of several do not compare: this one's, or else those that name none.
/// Failing that, the latest sweep decides if the kernel may be meant for another machine.
void keep_one_device(std::vector<TuningRecord>& records, const std::string& own, bool may_be_for_another) {
  const auto has = [&](const std::string& device) {
    return std::ranges::count(records, device, &TuningRecord::device) > 0;
  };
  std::string device = has(own) ? own : "";
  if (!has(device) && may_be_for_another && !records.empty()) device = records.back().device;
  std::erase_if(records, [&](const TuningRecord& record) { return record.device != device; });
}

/// A record for these values, with no outcome yet; or a failed one, if they give no program.
TuningRecord elaborate(const TuningProblem& problem, const Target& target, const Defines& values,
                       std::optional<Diagnostic>* failure = nullptr) {
  LoadOptions load = problem.load;
  load.target = target;
  load.defines.insert(load.defines.begin(), values.begin(), values.end());
  for (const auto& [name, input] : problem.inputs) {
    if (const auto* tensor = std::get_if<Tensor>(&input)) load.inputs[name] = {tensor->dtype(), tensor->shape()};
  }
  TuningRecord record{.kernel = load.kernel, .target = target.str(), .inputs = describe_inputs(problem)};
  record.trial.values = values;
  try {
    record.set_program(problem.loader(problem.path, load).module);
  } catch (const Diagnostic& mistake) {
    record.trial.report = mistake.what();
    if (failure != nullptr) *failure = mistake;
  }
  return record;
}

std::vector<Defines> all_candidates(const TuningProblem& problem, const TuneOptions& options) {
  std::vector<Defines> candidates(1);
  for (const auto& [name, values] : options.space) {
    const auto named = [](const auto& entry) { return entry.first; };
    if (std::ranges::count(options.space, name, named) + std::ranges::count(problem.load.defines, name, named) > 1) {
      throw UsageError(fmt::format("'{}' is given twice", name));
    }
    if (values.empty()) throw UsageError(fmt::format("there are no values to try for '{}'", name));
    if (candidates.size() * values.size() > kMostCandidates) {
      throw UsageError(fmt::format("a sweep may have at most {} candidates", kMostCandidates));
    }
    std::vector<Defines> longer;
    for (const Defines& start : candidates) {
      for (const std::string& value : values) longer.emplace_back(start).emplace_back(name, value);
    }
    candidates = std::move(longer);
  }
  return candidates;
}

class Sweep {
 public:
  Sweep(const TuningProblem& problem, const TuneOptions& options)
      : problem_(problem),
        options_(options),
        target_(resolve_target(problem.target)),
        device_(device_model(target_)),
        candidates_(all_candidates(problem, options)) {}

  std::vector<Trial> run() {
    require_some_program();
    if (!options_.records.empty()) {
      create_records(options_.records);
      earlier_ = read_records(options_.records);
    }
    const size_t first = options_.shard % options_.shards;
    total_ = (candidates_.size() + options_.shards - 1 - first) / options_.shards;
    const size_t cores = std::clamp(std::thread::hardware_concurrency(), 1U, kMostDefaultJobs);
    std::vector<TuningRecord> batch;
    for (size_t n = first; n < candidates_.size(); n += options_.shards) {
      consider(candidates_[n], batch);
      if (batch.size() == (options_.jobs > 0 ? options_.jobs : cores)) measure(std::exchange(batch, {}));
    }
    if (!batch.empty()) measure(std::move(batch));
    std::ranges::stable_sort(trials_, {},
                             [](const Trial& trial) { return std::pair(trial.outcome, trial.milliseconds); });
    return trials_;
  }

 private:
  /// A mistake that all candidates share, such as a misspelt name, is the caller's.
  void require_some_program() const {
    std::optional<Diagnostic> failure;
    for (const Defines& values : candidates_) {
      if (!elaborate(problem_, target_, values, failure ? nullptr : &failure).program.empty()) return;
    }
    throw Diagnostic(*failure);
  }

  void consider(const Defines& values, std::vector<TuningRecord>& batch) {
    TuningRecord record = elaborate(problem_, target_, values);
    record.options = options_.command_options;
    record.device = device_;
    const auto known = std::ranges::find_if(earlier_, [&](const TuningRecord& other) { return other.repeats(record); });
    if (known != earlier_.end()) return finish(*known);
    if (record.program.empty()) return finish(record);
    batch.push_back(std::move(record));
  }

  void finish(const TuningRecord& record) {
    if (!record.trial.resumed && !options_.records.empty()) append_record(options_.records, record);
    trials_.push_back(record.trial);
    if (options_.progress) options_.progress(record.trial, trials_.size(), total_);
  }

  /// All compile at once. Then they run in turn, so that nothing disturbs a timing.
  void measure(std::vector<TuningRecord> batch) {
    if (shared_words_.empty()) make_reference();
    std::deque<Process> workers;
    for (const TuningRecord& record : batch) {
      workers.emplace_back(words_for(record.trial.values, "--expect"), folder_ / std::to_string(workers.size()));
    }
    const Process::Deadline compiled = deadline();
    std::vector<bool> is_ready;
    is_ready.reserve(workers.size());
    for (Process& worker : workers) is_ready.push_back(worker.receive(compiled).has_value());
    for (size_t n = 0; n < batch.size(); ++n) {
      workers[n].send("go");
      conclude(workers[n], is_ready[n] ? workers[n].receive(deadline()) : std::nullopt, batch[n].trial);
      finish(batch[n]);
    }
  }

  void conclude(Process& worker, const std::optional<std::string>& answer, Trial& trial) const {
    const int status = worker.wait();
    if (status == TILEC_OK && answer) {
      trial.outcome = Trial::Outcome::Timed;
      trial.milliseconds = nearest_real(answer->substr(0, answer->find('\n'))).value_or(HUGE_VAL);
      return;
    }
    trial.report = worker.errors();
    const std::string without_prefix = trial.report.substr(trial.report.find(' ') + 1);
    if (status == TILEC_UNAVAILABLE) throw Unavailable(without_prefix);
    if (status == TILEC_WRONG_USAGE) throw UsageError(without_prefix);
    if (status == TILEC_FAULT) trial.outcome = Trial::Outcome::Wrong;
    if (status < 0) trial.report = fmt::format("it was ended by signal {}", -status);
    if (!worker.timed_out()) return;
    trial.outcome = Trial::Outcome::TimedOut;
    trial.report = fmt::format("it took longer than {} s", options_.timeout_seconds);
  }

  /// Every shard looks through all candidates in the same order, and so finds the same reference.
  void make_reference() {
    shared_words_ = make_shared_words();
    std::string first_report;
    for (size_t n = 0; n <= candidates_.size(); ++n) {
      TuningRecord record = elaborate(problem_, target_, n == 0 ? Defines() : candidates_[n - 1]);
      if (record.program.empty()) continue;
      Process worker(words_for(record.trial.values, "--save"), folder_ / "reference");
      conclude(worker, worker.receive(deadline()), record.trial);
      if (record.trial.outcome == Trial::Outcome::Timed) return;
      if (first_report.empty()) first_report = record.trial.report;
    }
    throw error({}, "no candidate runs, so there is nothing to compare with; of the first:\n{}", first_report);
  }

  std::vector<std::string> make_shared_words() const {
    std::vector<std::string> words{options_.command.empty() ? own_command() : options_.command, "tune-worker",
                                   "--target", problem_.target == "auto" ? target_.kind : problem_.target};
    if (!problem_.load.kernel.empty()) words.insert(words.end(), {"--kernel", problem_.load.kernel});
    for (const std::string& folder : problem_.load.include_dirs) words.insert(words.end(), {"-I", folder});
    for (const auto& [name, value] : problem_.load.defines) words.insert(words.end(), {"-D", name + "=" + value});
    for (const auto& [name, input] : problem_.inputs) {
      const auto* tensor = std::get_if<Tensor>(&input);
      const std::string value =
          tensor != nullptr ? folder_ / fmt::format("input{}.npy", words.size()) : text_of(std::get<Scalar>(input));
      if (tensor != nullptr) save_npy(value, *tensor);
      words.insert(words.end(), {"--in", name + "=" + value});
    }
    words.insert(words.end(), options_.command_options.begin(), options_.command_options.end());
    return words;
  }

  std::vector<std::string> words_for(const Defines& values, const std::string& role) const {
    std::vector<std::string> words = shared_words_;
    for (const auto& [name, value] : values) words.insert(words.end(), {"-D", name + "=" + value});
    words.insert(words.end(),
                 {role, folder_ / "expected_", (problem_.path.starts_with('-') ? "./" : "") + problem_.path});
    return words;
  }

  Process::Deadline deadline() const {
    const std::chrono::duration<double> limit(std::min(options_.timeout_seconds, kLongestTimeout));
    return std::chrono::steady_clock::now() + std::chrono::duration_cast<std::chrono::milliseconds>(limit);
  }

  const TuningProblem& problem_;
  const TuneOptions& options_;
  const Target target_;
  const std::string device_;
  const std::vector<Defines> candidates_;
  const TemporaryFolder folder_;
  std::vector<std::string> shared_words_;  ///< of every worker's command line; empty until there is a reference
  std::vector<TuningRecord> earlier_;
  std::vector<Trial> trials_;
  size_t total_ = 0;
};

}  // namespace

std::vector<Trial> tune(const TuningProblem& problem, const TuneOptions& options) {
  if (options.shards < 1 || options.shard < 0 || options.shard > options.shards) {
    throw UsageError(fmt::format("there is no shard {} of {}", options.shard, options.shards));
  }
  if (!(options.timeout_seconds > 0)) throw UsageError("the timeout must be positive");
  return Sweep(problem, options).run();
}

std::optional<Defines> best_recorded(const TuningProblem& problem, const std::string& records,
                                     std::string* other_device) {
  const Target target = resolve_target(problem.target);
  std::map<Defines, std::string> programs;
  std::vector<TuningRecord> fitting;
  for (TuningRecord& record : read_records(records)) {
    // A target that is named "base+extension" also takes what was measured for its base.
    const bool is_for_target = record.target == target.str() || target.str().starts_with(record.target + "+");
    if (record.trial.outcome != Trial::Outcome::Timed || !is_for_target) continue;
    const auto [known, is_new] = programs.try_emplace(record.trial.values);
    if (is_new) known->second = elaborate(problem, target, record.trial.values).program;
    if (known->second == record.program) fitting.push_back(std::move(record));
  }
  const std::string device = device_model(target);
  keep_one_device(fitting, device, device.empty() || problem.target.find(':') != std::string::npos);
  if (fitting.empty()) return std::nullopt;
  if (other_device != nullptr) *other_device = fitting.front().device != device ? fitting.front().device : "";
  // Times for different run-time sizes do not compare, so without records of these the latest sweep decides.
  std::string inputs = describe_inputs(problem);
  if (std::ranges::count(fitting, inputs, &TuningRecord::inputs) == 0) inputs = fitting.back().inputs;
  std::erase_if(fitting, [&](const TuningRecord& record) { return record.inputs != inputs; });
  Defines best =
      std::ranges::min(fitting, {}, [](const TuningRecord& record) { return record.trial.milliseconds; }).trial.values;
  std::erase_if(best, [&](const auto& value) {
    return std::ranges::count(problem.load.defines, value.first, &Defines::value_type::first) > 0;
  });
  return best;
}

}  // namespace tilec
