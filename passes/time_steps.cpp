#include "passes/time_steps.h"

#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

using Kind = TimedStep::Kind;

/// Each takes a register.
constexpr size_t kMostUnloggedStarts = 12;
/// A warp stops logging once it has reached this record.
constexpr int64_t kLastPlace = TimedModule::kMostRecords - kMostUnloggedStarts / TimedModule::kRecordWords;
constexpr uint32_t kLabelMask = (1 << TimedModule::kLabelBits) - 1;

bool waits(const Op& op) {
  return op.effect == Effect::Wait || op.effect == Effect::Barrier || op.has(Trait::AwaitsMbarrier) ||
         op.has(Trait::AwaitsProducts) || op.has(Trait::AwaitsStores);
}

const Op* find_op_in(const Stmt& stmt, FunctionRef<bool(const Op&)> matches) {
  const Op* found = nullptr;
  for_each<Call>(stmt, [&](const Call& applied, const Object&) {
    if (found == nullptr && matches(*applied.op)) found = applied.op;
  });
  return found;
}

/// Whether it names something, moves registers or only signals, and so belongs to whichever step is running.
bool takes_no_time(const Stmt& stmt) {
  return !contains(stmt, [](const Object& node) {
    const auto* applied = node.as<Call>();
    const auto* write = node.as<Store>();
    const Load* moved = write != nullptr && write->buffer->scope == Scope::Local ? write->value.as<Load>() : nullptr;
    if (moved != nullptr && moved->buffer->scope == Scope::Local) return false;
    return (write != nullptr && constant_of(write->buffer->shape.front()) != 1) || node.kind() == NodeKind::Atomic ||
           (applied != nullptr && applied->op->effect != Effect::Signal && !applied->op->has(Trait::HoldsOperand) &&
            !applied->op->has(Trait::TakesOver));
  });
}

/// The toolchain moves arithmetic across a read of the clock, so all the work between two waits is one step.
class StepTimer {
 public:
  StepTimer(TimedModule& result, Buffer log, std::string clock)
      : result_(result), log_(std::move(log)), clock_(std::move(clock)) {}

  Launch time(Launch launch, int64_t function, int64_t warp_size) {
    Expr records = equal(floormod(launch.thread_var, warp_size), 0);
    for (size_t axis = 0; axis < launch.grid.size(); ++axis)
      records = logical_and(records, equal(launch.block_vars[axis], floordiv(launch.grid[axis], 2)));
    const Expr row = (floordiv(launch.thread_var, warp_size) + function * result_.warps) * TimedModule::kMostRecords;
    // Other threads start with a full log, so that one register says both where to write and whether to.
    Stmts items{Alloc{next_}, store(next_, {0}, if_then_else(records, row, kLastPlace)), time(launch.body)};
    start_step({}, items);
    log_starts(items);
    launch.body = seq(items);
    return launch;
  }

 private:
  void start_step(TimedStep step, Stmts& items) {
    if (starts_.size() == kMostUnloggedStarts) log_starts(items);
    result_.steps.push_back(std::move(step));
    const Var started("started", DType::UInt32);
    items.emplace_back(Let{call(clock_, {}), started});
    starts_.push_back(started);
  }

  /// This comes as late as it can. A store that follows a gemm's issue queues behind it, and holds up the work that
  /// was to run beside the gemm.
  void log_starts(Stmts& items) {
    const Exprs starts = std::exchange(starts_, {});
    if (starts.empty()) return;
    const Expr place = load(next_, {0});
    Stmts stores;
    for (size_t done = 0; done < starts.size(); done += TimedModule::kRecordWords) {
      const size_t count = std::min<size_t>(starts.size() - done, TimedModule::kRecordWords);
      result_.runs.push_back({result_.steps.size() - starts.size() + done, count});
      stores.push_back(record(std::span(starts).subspan(done, count), place + std::ssize(stores)));
    }
    stores.push_back(store(next_, {0}, place + std::ssize(stores)));
    items.push_back(only_if(floormod(place, TimedModule::kMostRecords) < kLastPlace, seq(stores)));
  }

  /// That of the latest run.
  Stmt record(std::span<const Expr> starts, const Expr& place) const {
    const int64_t label = std::ssize(result_.runs);
    if (label > UINT16_MAX) throw error({}, "a timeline can have at most {} kinds of step", UINT16_MAX);
    const Buffer words = temporary("record", {TimedModule::kRecordWords}, DType::UInt32, Scope::Local);
    Stmts steps{Alloc{words}};
    for (int n = 0; n < TimedModule::kRecordWords; ++n) {
      const Expr digit = make_int(DType::UInt32, label >> n * TimedModule::kLabelBits & kLabelMask);
      steps.push_back(store(
          words, {n}, n < std::ssize(starts) ? (starts[n] & make_int(DType::UInt32, ~kLabelMask)) | digit : digit));
    }
    steps.push_back(perform("vector_move", {address(log_, {place * TimedModule::kRecordWords}), address(words, {0}),
                                            TimedModule::kRecordWords}));
    return seq(steps);
  }

  void extend(size_t running, const Span& span) {
    TimedStep& step = result_.steps[running];
    if (!span || (step.first && span.file() != step.first.file())) return;
    if (!step.first || span.line() < step.first.line()) step.first = span;
    if (!step.last || span.line() > step.last.line()) step.last = span;
  }

  Stmt time(const Stmt& block) {
    Stmts items;
    size_t running = SIZE_MAX;
    for (const Stmt& item : statements_of(block)) {
      const Op* wait = find_op_in(item, waits);
      const auto* loop = item.as<For>();
      const bool is_unrolled = loop != nullptr && loop->kind != LoopKind::Serial && loop->kind != LoopKind::Pipelined;
      if (wait != nullptr && !is_unrolled && item.kind() != NodeKind::Evaluate && item.kind() != NodeKind::Let) {
        log_starts(items);
        items.push_back(map_child_stmts(item, [&](const Stmt& inner) { return time(inner); }));
        running = SIZE_MAX;
        continue;
      }
      if (is_unrolled) wait = nullptr;
      const Op* op =
          wait != nullptr ? wait : find_op_in(item, [](const Op& each) { return each.effect == Effect::Issue; });
      const Kind kind = wait != nullptr ? Kind::Wait : op != nullptr ? Kind::Issue : Kind::Work;
      const bool follows_wait = running == SIZE_MAX || result_.steps[running].kind == Kind::Wait;
      const bool is_slight = kind == Kind::Work && takes_no_time(item);
      const bool goes_on = !follows_wait && kind == Kind::Work && result_.steps[running].kind == kind;
      if (!is_slight && !goes_on) {
        running = result_.steps.size();
        start_step({kind, op != nullptr ? op->name : ""}, items);
      }
      if (!is_slight) extend(running, item.span());
      if (jumps_out(item)) log_starts(items);
      items.push_back(item);
    }
    log_starts(items);
    return seq(items);
  }

  TimedModule& result_;
  Buffer log_;
  std::string clock_;
  Exprs starts_;  ///< of the steps that have no record yet
  Buffer next_ = temporary("next_event", {1}, DType::Int32, Scope::Local);
};

PrimFunc with_parameter(const PrimFunc& func, const Buffer& buffer, Stmt body) {
  PrimFuncNode fields = *func;
  fields.params.push_back(buffer->data);
  fields.buffer_map.emplace_back(buffer->data, buffer);
  fields.body = std::move(body);
  return PrimFunc(std::move(fields), func.span());
}

}  // namespace

std::pair<std::vector<TimedModule::Start>, bool> TimedModule::read(const uint32_t* log, int64_t function,
                                                                   int64_t warp) const {
  std::vector<Start> starts;
  for (int64_t record = 0; record < kMostRecords; ++record) {
    const uint32_t* words = log + ((function * warps + warp) * kMostRecords + record) * kRecordWords;
    size_t label = 0;
    for (int n = 0; n < kRecordWords; ++n) label |= size_t{words[n] & kLabelMask} << n * kLabelBits;
    if (label == 0) return {starts, record >= kLastPlace};
    const Run& run = runs.at(label - 1);
    for (size_t n = 0; n < run.count; ++n) starts.push_back({run.first + n, words[n] & ~kLabelMask});
  }
  return {starts, true};
}

TimedModule time_steps(const Module& lowered, const Target& target, const std::string& clock) {
  TimedModule result;
  for (const auto& entry : lowered->functions) {
    const auto* launch = entry.second->body.as<Launch>();
    if (launch == nullptr) continue;
    result.functions.push_back(NameMap<PrimFunc>::name_of(entry));
    result.warps = std::max(result.warps, (launch->threads - 1) / target.warp_size + 1);
  }
  const int64_t records = std::ssize(result.functions) * result.warps * TimedModule::kMostRecords;
  const Buffer log = make_buffer("step_log", {records * TimedModule::kRecordWords}, DType::UInt32);
  ModuleNode timed = *lowered;
  for (size_t n = 0; n < result.functions.size(); ++n) {
    const PrimFunc func = lowered->functions.get(result.functions[n]);
    Launch launch =
        StepTimer(result, log, clock).time(*func->body.as<Launch>(), static_cast<int64_t>(n), target.warp_size);
    timed.functions.set(result.functions[n], with_parameter(func, log, {std::move(launch), func->body.span()}));
  }
  const PrimFunc host = entry_of(lowered);
  const Stmt steps = rewrite_bottom_up<Invoke>(host->body, [&](Invoke invoke, const Stmt& old) {
    invoke.args.push_back(log->data);
    return Stmt(std::move(invoke), old.span());
  });
  timed.functions.set(lowered->entry, with_parameter(host, log, steps));
  result.module = Module(std::move(timed), lowered.span());
  return result;
}

}  // namespace tilec
