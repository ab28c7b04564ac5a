#include "src/debug/stage_checker.h"

#include "src/analysis/accesses.h"
#include "src/support/errors.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/rewrite.h"
#include "tilec/runtime/compare.h"

namespace tilec {
namespace {

/// Lowered code takes this many times the steps of the tile form, roughly.
constexpr int64_t kStepsPerTileStep = 8;

std::vector<const Launch*> launches_of(const Module& module) {
  std::vector<const Launch*> launches;
  for_each<Launch>(module, [&](const Launch& launch, const Object&) { launches.push_back(&launch); });
  return launches;
}

/// Whether a block of the same number may do other work.
bool renumbers_blocks(const Module& before, const Module& after) {
  const std::vector<const Launch*> old = launches_of(before);
  const std::vector<const Launch*> now = launches_of(after);
  return old.size() != 1 || now.size() != 1 ||
         !std::ranges::equal(old[0]->block_vars, now[0]->block_vars, &Object::same_as);
}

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

}  // namespace

bool has_independent_blocks(const Module& module) {
  const std::vector<Access> accesses = accesses_of(entry_of(module)->body);
  return launches_of(module).size() == 1 && std::ranges::none_of(accesses, [&](const Access& access) {
           const auto reads_it = [&](const Access& other) {
             return other.reads && other.storage() == access.storage();
           };
           return access.buffer->scope == Scope::Global && access.writes && std::ranges::any_of(accesses, reads_it);
         });
}

DType narrowest_float(const Module& module, bool on_matrix_units) {
  DType narrowest = DType::Float64;
  walk(module, [&](const Object& node) {
    // Float8 inputs are exact, so they count only where the kernel rounds to them, as outputs.
    const auto* buffer = node.as<BufferNode>();
    if (buffer != nullptr && buffer->dtype >= DType::BFloat16) narrowest = std::min(narrowest, buffer->dtype);
    const auto* gemm = node.as<Gemm>();
    if (gemm != nullptr && on_matrix_units && is_float(gemm->a->buffer->dtype))
      narrowest = std::min(narrowest, DType::Float16);
    return true;
  });
  return narrowest;
}

StageChecker::StageChecker(Arguments arguments, const Target& target, const CheckOptions& options)
    : arguments_(std::move(arguments)),
      options_(options),
      interpreter_{
          .warp_size = static_cast<int>(target.warp_size), .max_steps = options.max_steps, .record_writers = true} {}

StageChecker::Run StageChecker::run(const Module& module, const InterpreterOptions& options) const {
  Run done{module, arguments_};
  for (size_t i = 0; i < parameters_.size(); ++i) {
    // A faulty pass may write to any tensor.
    if (const auto* tensor = std::get_if<Tensor>(&arguments_[i])) done.results[i] = tensor->clone();
  }
  done.report = interpret(module, done.results, options);
  return done;
}

void StageChecker::choose_blocks(const Module& module) {
  if (!has_independent_blocks(module)) return;
  InterpreterOptions probe = interpreter_;
  int64_t blocks = 1;
  probe.run_block = [&](int64_t block, int64_t count) { return block + 1 == (blocks = count); };
  const int64_t steps = run(module, probe).report.steps;
  if (steps * kStepsPerTileStep <= options_.max_steps / blocks) return;
  interpreter_.run_block = [](int64_t block, int64_t count) {
    return block == 0 || block == count / 3 || block == count / 2 || block + 1 == count;
  };
}

Finding StageChecker::start(const Module& module) {
  parameters_ = parameters_of(module);
  narrowest_ = narrowest_float(module, /*on_matrix_units=*/true);
  try {
    choose_blocks(module);
    last_ = run(module, interpreter_);
    InterpreterOptions backward = interpreter_;
    backward.schedule = Schedule::Backward;
    const Run other = run(module, backward);
    for (size_t i = 0; i < parameters_.size(); ++i) {
      const auto* result = std::get_if<Tensor>(&last_.results[i]);
      is_repeatable_.push_back(result != nullptr && !compare(std::get<Tensor>(other.results[i]), *result, {}));
    }
  } catch (const Fault& fault) {
    return {Finding::Kind::BadProgram, fault.what()};
  } catch (const Inconclusive& doubt) {
    return {Finding::Kind::Inconclusive,
            fmt::format("{}\nhelp: if it is the amount of work, try smaller sizes", doubt.what())};
  }
  return {};
}

bool StageChecker::meets_assumptions(const Module& module) const {
  const HostValues values = bind_arguments(parameters_of(module), arguments_);
  return std::ranges::all_of(statements_of(entry_of(module)->body), [&](const Stmt& stmt) {
    const auto* assumption = stmt.as<Assume>();
    const auto is_unknown = [&](const Object& node) { return node.kind() == NodeKind::VarNode && !values.has(node); };
    return assumption == nullptr || contains(assumption->condition, is_unknown) ||
           values.evaluate(assumption->condition).bits != 0;
  });
}

std::string StageChecker::first_difference(const Run& after, size_t parameter, const Pass& pass) const {
  const Tensor got = std::get<Tensor>(after.results[parameter]).clone();
  const auto& want = std::get<Tensor>(last_.results[parameter]);
  const Writers& writers = after.report.writers[parameter];
  const Writers& earlier_writers = last_.report.writers[parameter];
  if (interpreter_.run_block && renumbers_blocks(last_.module, after.module)) {
    for (int64_t i = 0, size = want.size(); i < size; ++i) {
      if (!writers.at(offset_of(want, i)) || !earlier_writers.at(offset_of(want, i))) got.set(i, want.get(i));
    }
  }
  Tolerance tolerance;
  if (pass.changes_rounding) {
    tolerance = default_tolerance(std::min(narrowest_, want.dtype()), want);
    tolerance = {options_.rtol.value_or(tolerance.rtol), options_.atol.value_or(tolerance.atol)};
  }
  const std::optional<Difference> difference = compare(got, want, tolerance);
  if (!difference) return {};

  const std::string text =
      fmt::format("'{}' at {} is {}, but was {} before the pass; {} of {} elements differ", parameters_[parameter].name,
                  format_shape(want.coordinates(difference->first)), format_value(difference->got),
                  format_value(difference->want), difference->count, want.size());
  const int64_t offset = offset_of(want, difference->first);
  if (const Stmt writer = writers.at(offset))
    return fmt::format("{}\nwritten by: {}", format_message(writer.span(), "wrong result", text), first_line(writer));
  const Stmt earlier = earlier_writers.at(offset);
  return format_message(earlier ? earlier.span() : Span(), "wrong result", text) + "\nnothing writes it any more";
}

Finding StageChecker::check(const Pass& pass, const Module& module) {
  if (module.same_as(last_.module)) return {};
  Finding finding{.pass = pass, .input = last_.module};
  try {
    Run after = run(module, interpreter_);
    for (size_t i = 0; i < parameters_.size() && finding.report.empty(); ++i) {
      if (is_repeatable_[i]) finding.report = first_difference(after, i, pass);
    }
    if (!finding.report.empty()) finding.kind = Finding::Kind::WrongResult;
    last_ = std::move(after);
  } catch (const Fault& fault) {
    finding.kind = Finding::Kind::Fault;
    finding.report = fault.what();
  } catch (const Inconclusive& doubt) {
    finding.kind = Finding::Kind::Inconclusive;
    finding.report = fmt::format("after {}: {}", pass.name, doubt.what());
  }
  return finding;
}

}  // namespace tilec
