#include "src/debug/stage_checker.h"

#include <cmath>
#include <future>

#include "src/debug/result_match.h"
#include "src/pass/pass_names.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"
#include "tilec/pass/manager.h"

namespace tilec {
namespace {

using Kind = Finding::Kind;

/// Each trial in a thread of its own.
template <class Action>
auto on_each(std::span<InputTrial> trials, const Action& action) {
  std::vector<std::future<std::invoke_result_t<Action, InputTrial&>>> outcomes;
  outcomes.reserve(trials.size());
  for (InputTrial& trial : trials) outcomes.push_back(std::async(std::launch::async, action, std::ref(trial)));
  for (const auto& outcome : outcomes) outcome.wait();
  return outcomes;
}

Placed placed_after(const Pass& pass, const Module& module, Placed before) {
  const PrimFunc entry = entry_of(module);
  if (entry->form == Form::Synced) return Placed::BarriersAndFences;
  if (before == Placed::Barriers && is_called(pass, kProxyFencePass)) return Placed::BarriersAndFences;
  if (is_called(pass, kGlobalBarrierPass)) return std::max(before, Placed::GlobalBarriers);
  const bool places_barriers = is_called(pass, kBarrierPass) && entry->form == Form::Thread && entry->explicit_bounds;
  return places_barriers ? std::max(before, Placed::Barriers) : before;
}

std::string on_inputs(const InputTrial& trial, const std::string& report) {
  const Scale scale = trial.inputs().scale;
  return scale == Scale::Given ? report : fmt::format("{}\nnote: this shows on {}", report, name_of(scale));
}

std::string without_severity(const Inconclusive& doubt) {
  constexpr std::string_view kSeverity = "inconclusive: ";
  const std::string_view text = doubt.what();
  return std::string(text.substr(text.starts_with(kSeverity) ? kSeverity.size() : 0));
}

void add_once(std::vector<std::string>& lines, const std::string& line) {
  if (std::ranges::count(lines, line) == 0) lines.push_back(line);
}

}  // namespace

StageChecker::StageChecker(std::vector<InputSet> inputs, Target target, CheckOptions options)
    : inputs_(std::move(inputs)), target_(std::move(target)), options_(std::move(options)) {}

Finding StageChecker::start(const Stage& stage) {
  last_ = stage;
  for (const std::string& name : steering_parameters(stage.module)) {
    if (std::ranges::count(options_.placeholders, name) == 0) continue;
    lasting_doubts_.push_back(fmt::format(
        "'{0}' steers the kernel, and its values were made up; give them to tilec bisect with --in {0}=...", name));
  }
  const bool is_made_up = !lasting_doubts_.empty();
  const Precision precision(stage.module, /*on_matrix_units=*/target_.kind != "cpu");
  std::vector<InputTrial> trials;
  trials.reserve(inputs_.size());
  for (const InputSet& inputs : inputs_) trials.emplace_back(inputs, target_, options_, precision);
  auto outcomes = on_each(trials, [&](InputTrial& trial) { trial.start(stage); });
  for (size_t n = 0; n < trials.size(); ++n) {
    const std::string_view name = name_of(inputs_[n].scale);
    try {
      outcomes[n].get();
      trials_.push_back(std::move(trials[n]));
    } catch (const Fault& fault) {
      if (n == 0 && !is_made_up) return {Kind::BadProgram, fault.what()};
      if (n == 0) return {Kind::Inconclusive, fmt::format("{}\n{}", lasting_doubts_.front(), fault.what())};
      notes_.push_back(fmt::format("the program itself faults on {}", name));
    } catch (const Diagnostic&) {
      if (n == 0) throw;
      notes_.push_back(fmt::format("the program refuses {}", name));
    } catch (const Inconclusive& doubt) {
      if (n == 0)
        return {Kind::Inconclusive, without_severity(doubt) + "\nhelp: if it is the amount of work, try smaller sizes"};
      lasting_doubts_.push_back(fmt::format("on {}, {}", name, without_severity(doubt)));
    }
  }
  find_unchecked_results();
  return {};
}

/// A NaN or an overflow hides how it came about, and a tensor that stays as it was shows nothing.
void StageChecker::find_unchecked_results() {
  const std::vector<Parameter> parameters = parameters_of(last_.module);
  if (std::ranges::none_of(parameters, &Parameter::written))
    lasting_doubts_.emplace_back("the kernel writes no tensor");
  const bool has_infinity = Precision(last_.module, false).has_infinity;
  for (size_t n = 0; n < parameters.size(); ++n) {
    if (!parameters[n].written) continue;
    const auto result_of = [n](const InputTrial& trial) -> const Tensor& {
      return std::get<Tensor>(trial.results()[n]);
    };
    if (std::ranges::all_of(trials_, [&](const InputTrial& trial) {
          return has_same_bytes(result_of(trial), std::get<Tensor>(trial.inputs().arguments[n]));
        })) {
      lasting_doubts_.push_back(fmt::format("no input made the kernel change '{}'", parameters[n].name));
      continue;
    }
    // A sample clears nothing anyway.
    if (!is_float(parameters[n].buffer->dtype) || trials_.front().blocks_run() < trials_.front().blocks()) continue;
    const int64_t size = result_of(trials_.front()).size();
    int64_t never_finite = 0;
    int64_t hidden = 0;
    for (int64_t element = 0; element < size; ++element) {
      const auto in_some_trial = [&](const auto& holds) {
        return std::ranges::any_of(
            trials_, [&](const InputTrial& trial) { return holds(result_of(trial).get(element).as_double()); });
      };
      if (in_some_trial([](double value) { return std::isfinite(value); })) continue;
      ++never_finite;
      if (!has_infinity || !in_some_trial([](double value) { return std::isinf(value); })) ++hidden;
    }
    if (hidden == 0 && never_finite < size) continue;
    lasting_doubts_.push_back(fmt::format("{} of the {} elements of '{}' are NaN or infinite on every input",
                                          never_finite, size, parameters[n].name));
  }
}

bool StageChecker::meets_assumptions(const Module& module) const {
  const std::vector<Parameter> parameters = parameters_of(module);
  const Arguments& arguments = inputs_.front().arguments;
  if (parameters.size() != arguments.size()) return true;
  const HostValues values = solve_sizes(parameters, arguments);
  return std::ranges::all_of(statements_of(entry_of(module)->body), [&](const Stmt& stmt) {
    const auto* assumption = stmt.as<Assume>();
    const auto is_unknown = [&](const Object& node) { return node.kind() == NodeKind::VarNode && !values.has(node); };
    return assumption == nullptr || contains(assumption->condition, is_unknown) ||
           values.evaluate(assumption->condition).bits != 0;
  });
}

void StageChecker::leave_out(const Pass& pass) {
  // A launch does without the compiler's own assumptions too, so the program that would run is the one checked.
  (is_called(pass, kAssumptionsPass) ? notes_ : new_doubts_)
      .push_back(fmt::format("{} was left out, as the arguments break what it assumes", pass.name));
}

Finding StageChecker::take(const Step& step, std::span<InputTrial> trials) {
  auto outcomes = on_each(trials, [&](InputTrial& trial) { return trial.advance(step.pass, step.after); });
  Finding undecided;
  for (size_t n = 0; n < trials.size(); ++n) {
    const auto blame = [&](Kind kind, const std::string& report) {
      const InputSet& inputs = trials[n].inputs();
      return Finding{kind,
                     on_inputs(trials[n], report),
                     step.pass,
                     step.before.module,
                     step.before.placed,
                     inputs.arguments,
                     static_cast<size_t>(inputs.scale),
                     coverage()};
    };
    try {
      const InputTrial::Outcome outcome = outcomes[n].get();
      if (!outcome.wrong_result.empty()) return blame(Kind::WrongResult, outcome.wrong_result);
      for (const std::string& doubt : outcome.doubts) add_once(new_doubts_, doubt);
    } catch (const Fault& fault) {
      return blame(Kind::Fault, fault.what());
    } catch (const Diagnostic& refusal) {
      return blame(Kind::Fault, refusal.what());
    } catch (const Inconclusive& doubt) {
      undecided = {Kind::Inconclusive, fmt::format("after {}: {}", step.pass.name, without_severity(doubt))};
    }
  }
  return undecided;
}

Finding StageChecker::catch_up() {
  const std::vector<Step> steps = std::exchange(skipped_, {});
  const std::span<InputTrial> others = std::span(trials_).subspan(1);
  if (steps.size() > 1) {
    std::vector<InputTrial> ahead(others.begin(), others.end());
    if (take(steps.back(), ahead).kind == Kind::Agrees) {
      std::ranges::move(ahead, others.begin());
      return {};
    }
  }
  for (const Step& step : steps) {
    if (Finding finding = take(step, others); finding.kind != Kind::Agrees) return finding;
  }
  return {};
}

Finding StageChecker::check(const Pass& pass, const Module& module) {
  const Step step{pass, last_, {module, placed_after(pass, module, last_.placed)}};
  if (module.same_as(last_.module) && step.after.placed == last_.placed) return {};
  last_ = step.after;
  if (pass.changes_rounding || renumbers_blocks(step.before.module, module)) {
    const Finding earlier = catch_up();
    return earlier.kind != Kind::Agrees ? earlier : take(step, trials_);
  }
  const Finding finding = take(step, std::span(trials_).first(1));
  if (finding.kind == Kind::Agrees) {
    skipped_.push_back(step);
    return finding;
  }
  const Finding earlier = catch_up();
  return earlier.blames_pass() ? earlier : finding;
}

// The other sets have values on which fast math is allowed to differ.
Finding StageChecker::check_generated_code() {
  if (!options_.run_generated || trials_.front().blocks_run() < trials_.front().blocks()) return {};
  const Step step{{.name = kCodeGeneration, .changes_rounding = true}, last_, {last_.module, last_.placed, true}};
  const size_t doubts = new_doubts_.size();
  try {
    Finding finding = take(step, std::span(trials_).first(1));
    notes_.emplace_back(new_doubts_.size() == doubts ? "the generated code agrees too" : new_doubts_.back());
    new_doubts_.resize(doubts);
    return finding;
  } catch (const Unavailable&) {
    notes_.emplace_back("the generated code cannot run on this machine");
    return {};
  }
}

std::string StageChecker::coverage() const {
  if (trials_.empty()) return {};
  const InputTrial& first = trials_.front();
  const int64_t fewest = std::ranges::min_element(trials_, {}, &InputTrial::blocks_run)->blocks_run();
  const std::string sets = fmt::format("{} set{} of inputs", trials_.size(), trials_.size() == 1 ? "" : "s");
  std::string text = fmt::format("all blocks ({}) ran on {}", first.blocks(), sets);
  if (fewest < first.blocks()) {
    text = fmt::format("{} of {} blocks ran{}, and at least {} on each of {}", first.blocks_run(), first.blocks(),
                       first.covers_edges() ? ", with each corner and edge of the grid" : "", fewest, sets);
  }
  for (const std::string& note : notes_) text += "; " + note;
  return text;
}

Finding StageChecker::conclusion() {
  std::vector<std::string> doubts = std::exchange(new_doubts_, {});
  std::ranges::copy(lasting_doubts_, std::back_inserter(doubts));
  if (std::ranges::any_of(trials_, [](const InputTrial& trial) { return trial.blocks_run() < trial.blocks(); }))
    doubts.emplace_back("the other blocks are too much work; try smaller sizes, or a larger --max-steps");
  Finding finding{.kind = doubts.empty() ? Kind::Agrees : Kind::Inconclusive, .coverage = coverage()};
  for (const std::string& doubt : doubts) finding.report += (finding.report.empty() ? "" : "\n") + doubt;
  return finding;
}

}  // namespace tilec
