#include "src/debug/input_trial.h"

#include "src/analysis/accesses.h"
#include "src/debug/result_match.h"
#include "src/support/errors.h"
#include "src/support/hash.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// A run first gets this fraction of the budget, to see cheaply whether the whole could do.
constexpr int64_t kBudgetsPerProbe = 16;
/// A gemm counts only its elements as steps. Its sums, and so its lowered form, take roughly this many times as long.
constexpr int64_t kStepsPerGemmStep = 8;
/// A sample takes this fraction of the budget. It clears nothing, and each set of inputs has its own.
constexpr double kShareOfASample = 1.0 / 16;

int64_t offset_of(const Tensor& tensor, int64_t index) {
  const Extents coordinates = tensor.coordinates(index);
  int64_t offset = 0;
  for (size_t axis = 0; axis < coordinates.size(); ++axis) offset += coordinates[axis] * tensor.strides()[axis];
  return offset;
}

std::string first_line(const Stmt& stmt) {
  std::string text = to_script(stmt);
  return text.substr(0, text.find('\n'));
}

/// Once its barriers are placed, a program must do without implicit order.
Module as_it_must_run(const Stage& stage) {
  if (stage.placed < Placed::Barriers) return stage.module;
  ModuleNode module = *stage.module;
  for (const auto& entry : stage.module->functions) {
    PrimFuncNode func = *entry.second;
    func.form = Form::Synced;
    module.functions.set(NameMap<PrimFunc>::name_of(entry), PrimFunc(std::move(func), entry.second.span()));
  }
  return Module(std::move(module), stage.module.span());
}

Inconclusive needs_all_blocks() {
  return Inconclusive("all blocks are too much work, and some depend on others, so no sample of them can run");
}

}  // namespace

bool has_independent_blocks(const Module& module) {
  int launches = 0;
  for_each<Launch>(module, [&](const Launch&, const Object&) { ++launches; });
  const std::vector<Access> accesses = accesses_of(module);
  return launches == 1 && std::ranges::none_of(accesses, [&](const Access& access) {
           const auto reads_it = [&](const Access& other) {
             return other.reads && other.storage() == access.storage();
           };
           return access.buffer->scope == Scope::Global && access.writes && std::ranges::any_of(accesses, reads_it);
         });
}

InputTrial::InputTrial(InputSet inputs, const Target& target, const CheckOptions& options, Precision precision)
    : inputs_(std::move(inputs)),
      options_(options),
      interpreter_{.warp_size = static_cast<int>(target.warp_size), .max_steps = options.max_steps},
      precision_(std::move(precision)) {}

InputTrial::Run InputTrial::run(const Stage& stage, const BlockSample& sample, const Arguments& inputs,
                                InterpreterOptions options) const {
  Run done{inputs};
  const std::vector<Parameter> parameters = parameters_of(stage.module);
  for (size_t n = 0; n < std::min(parameters.size(), inputs.size()); ++n) {
    const auto* tensor = std::get_if<Tensor>(&inputs[n]);
    if (tensor != nullptr && parameters[n].written) done.results[n] = tensor->clone();
  }
  if (stage.is_generated && !options.record_writers) {
    options_.run_generated(stage.module, done.results);
    return done;
  }
  options.check_proxy_fences = stage.placed != Placed::Barriers;
  options.order_lowered_tile_ops = stage.placed == Placed::Nothing;
  done.report = interpret(as_it_must_run(stage), done.results, sample.applied_to(std::move(options)));
  return done;
}

std::optional<Arguments> InputTrial::run_or_shrink(const Stage& stage, const BlockSample& sample) {
  InterpreterOptions options = interpreter_;
  if ((share_ == 0 && !with_edges_) || options.max_steps == 0)
    return run(stage, sample, inputs_.arguments, options).results;
  const auto is_gemm = [](const Object& node) { return node.kind() == NodeKind::Gemm; };
  const int64_t budget = options.max_steps / (share_ > 0 && contains(stage.module, is_gemm) ? kStepsPerGemmStep : 1);
  for (const int64_t budgets : {kBudgetsPerProbe, int64_t{1}}) {
    int64_t begun = 0;
    options.max_steps = std::max<int64_t>(budget / budgets, 1);
    options.run_block = [&](int64_t, int64_t) { return ++begun > 0; };
    try {
      return run(stage, sample, inputs_.arguments, options).results;
    } catch (const Inconclusive&) {
      const std::vector<Grid> grids = grids_of(stage.module, inputs_.arguments, interpreter_);
      const int64_t wanted = sample.is_whole() ? blocks_in(grids) : sample.blocks();
      const double fitting = static_cast<double>(begun * budgets) / static_cast<double>(std::max<int64_t>(wanted, 1));
      // The blocks of one launch say nothing of the next one's.
      if (budgets > 1 && (fitting >= 1 || grids.size() > 1)) continue;
      shrink_sample(std::min(fitting, 1.0) * kShareOfASample);
      break;
    }
  }
  return std::nullopt;
}

void InputTrial::shrink_sample(double factor) {
  const uint64_t seed = hash_combine(options_.seed, static_cast<uint64_t>(inputs_.scale));
  with_edges_ = inputs_.scale == Scale::Given && share_ > 0;
  share_ *= factor;
  sample_ = BlockSample(grids_, with_edges_, share_, seed);
  blocks_run_ = sample_.is_whole() ? blocks() : sample_.blocks();
  if (sample_.blocks() == BlockSample(grids_, with_edges_, 0, seed).blocks()) share_ = 0;
  for (const auto& [before, after] : renumberings_) {
    if (!sample_.is_whole()) sample_ = sample_.follow(before, after, values_).value_or(sample_);
  }
}

void InputTrial::start(const Stage& stage) {
  last_ = stage;
  parameters_ = parameters_of(stage.module);
  values_ = bind_arguments(parameters_, inputs_.arguments);
  grids_ = grids_of(stage.module, inputs_.arguments, interpreter_);
  blocks_run_ = blocks();
  try {
    std::optional<Arguments> results;
    while (!results) results = run_or_shrink(stage, BlockSample(sample_));
    results_ = std::move(*results);
  } catch (const Fault&) {
    if (sample_.is_whole() || has_independent_blocks(stage.module)) throw;
    throw needs_all_blocks();
  }
}

void InputTrial::rerun_last_stage() {
  try {
    results_ = run(last_, sample_, inputs_.arguments, interpreter_).results;
  } catch (const Fault&) {
    throw needs_all_blocks();
  }
}

InputTrial::Outcome InputTrial::advance(const Pass& pass, const Stage& stage) {
  const bool renumbers = renumbers_blocks(last_.module, stage.module);
  std::optional<BlockSample> sample;
  std::optional<Arguments> results;
  bool is_stale = false;
  while (!results) {
    const int64_t blocks_before = sample_.blocks();
    sample = renumbers && !sample_.is_whole() ? sample_.follow(last_.module, stage.module, values_) : sample_;
    is_stale = is_stale || sample_.blocks() != blocks_before;
    try {
      results = run_or_shrink(stage, sample.value_or(sample_));
    } catch (const Fault&) {
      if (is_stale) rerun_last_stage();
      if (sample || has_independent_blocks(last_.module)) throw;
      throw needs_all_blocks();
    }
    is_stale = is_stale || !results;
  }
  if (is_stale) rerun_last_stage();

  Outcome outcome = compare_with_last(pass, stage, sample.value_or(sample_), *results);
  if (!sample && !outcome.wrong_result.empty())
    outcome = {.doubts = {fmt::format("the sampled blocks could not be followed through {}", pass.name)}};
  if (renumbers) renumberings_.emplace_back(last_.module, stage.module);
  last_ = stage;
  if (sample) sample_ = std::move(*sample);
  results_ = std::move(*results);
  return outcome;
}

InputTrial::Outcome InputTrial::compare_with_last(const Pass& pass, const Stage& stage, const BlockSample& sample,
                                                  const Arguments& results) const {
  Outcome outcome;
  for (size_t n = 0; n < results.size() && outcome.wrong_result.empty(); ++n) {
    if (!std::holds_alternative<Tensor>(results[n])) continue;
    const auto backward = [&] {
      InterpreterOptions options = interpreter_;
      options.schedule = Schedule::Backward;
      try {
        return std::get<Tensor>(run(last_, sample_, inputs_.arguments, options).results[n]);
      } catch (const Fault& fault) {
        throw Inconclusive(fmt::format("the stage before faults if its blocks run backward:\n{}", fault.what()));
      }
    };
    const auto with_other_rounding = [&](double& amount, uint64_t seed) -> std::optional<Tensor> {
      try {
        return std::get<Tensor>(
            run(last_, sample_, perturbed(inputs_.arguments, amount, seed), interpreter_).results[n]);
      } catch (const Fault&) {
        return std::nullopt;
      }
    };
    const Match match = match_results({std::get<Tensor>(inputs_.arguments[n]), std::get<Tensor>(results_[n]),
                                       std::get<Tensor>(results[n]), n, inputs_.scale, pass, precision_, options_,
                                       backward, with_other_rounding});
    if (match.difference) outcome.wrong_result = describe(stage, sample, n, *match.difference);
    if (!match.doubt.empty())
      outcome.doubts.push_back(fmt::format("{} changes '{}', which {}", pass.name, parameters_[n].name, match.doubt));
  }
  return outcome;
}

std::string InputTrial::describe(const Stage& stage, const BlockSample& sample, size_t parameter,
                                 const Difference& difference) const {
  const auto& want = std::get<Tensor>(results_[parameter]);
  const std::string text =
      fmt::format("'{}' at {} is {}, but was {} before the pass; {} of {} elements differ", parameters_[parameter].name,
                  format_shape(want.coordinates(difference.first)), format_value(difference.got),
                  format_value(difference.want), difference.count, want.size());
  const auto writer_in = [&](const Stage& of, const BlockSample& blocks) {
    InterpreterOptions options = interpreter_;
    options.record_writers = true;
    return run(of, blocks, inputs_.arguments, options).report.writers[parameter].at(offset_of(want, difference.first));
  };
  if (const Stmt writer = writer_in(stage, sample))
    return fmt::format("{}\nwritten by: {}", format_message(writer.span(), "wrong result", text), first_line(writer));
  const Stmt earlier = writer_in(last_, sample_);
  return format_message(earlier ? earlier.span() : Span(), "wrong result", text) + "\nnothing writes it any more";
}

}  // namespace tilec
