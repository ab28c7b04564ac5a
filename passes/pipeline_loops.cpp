#include "passes/build.h"
#include "passes/passes.h"
#include "passes/prefetch_analysis.h"
#include "passes/ring_buffers.h"
#include "passes/site_rewriter.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"
#include "src/support/errors.h"

namespace tilec {
namespace {

Stmt as_async(const Stmt& copy) {
  Copy issued = *copy.as<Copy>();
  issued.async = true;
  return {std::move(issued), copy.span()};
}

class Pipeliner final : public SiteRewriter {
 public:
  Pipeliner(PassContext& context, const passes::CopyQueue& queue, int64_t most_stages)
      : SiteRewriter(context), queue_(queue), most_stages_(most_stages) {}

 private:
  /// A statement that only issues a copy, or else why there is none.
  struct Issue {
    Stmt stmt;
    std::string refusal;
  };

  Issue issue_of(const Stmt& copy) {
    if (const auto* gather = copy.as<Parallel>()) {
      const Stmt issued = queue_.issue_gather ? queue_.issue_gather(*gather, site()) : Stmt();
      if (!issued) return {.refusal = "it does not read aligned runs along the last axis"};
      return {with_default_span(issued, copy.span())};
    }
    const Choice choice = Dispatcher::global().choose(as_async(copy), site());
    return choice.variant != nullptr ? Issue{as_async(copy)} : Issue{.refusal = choice.describe()};
  }

  Stmt rewrite(const Stmt& stmt) override {
    if (launch() != nullptr && filled_by(stmt)) issues_[stmt.get()] = issue_of(stmt);
    const auto* serial = stmt.as<For>();
    const int outer_pipelines = pipelines_;
    Stmt result = rewrite_children(stmt);
    if (serial == nullptr || serial->kind != LoopKind::Pipelined || launch() == nullptr) return result;

    const int64_t stages = std::min(serial->num_stages, most_stages_);
    std::string obstacle;
    if (stages < 2) obstacle = "it has one stage";
    if (jumps_out(serial->body)) obstacle = "it has a break, continue or return";
    if (pipelines_ != outer_pipelines) obstacle = "a loop inside it is";
    if (!is_arithmetic(serial->min) || !is_arithmetic(serial->extent))
      return with_named_bounds(result, stmt, stages, obstacle);
    return pipeline(result, stmt, stages, obstacle);
  }

  /// The bounds are about to be used more than once, but must be evaluated once.
  Stmt with_named_bounds(const Stmt& stmt, const Stmt& original, int64_t stages, const std::string& obstacle) {
    For named = *stmt.as<For>();
    const Var first("first", named.var.dtype());
    const Var trips("trips", named.var.dtype());
    const Stmt bindings =
        seq({Let{std::exchange(named.min, first), first}, Let{std::exchange(named.extent, trips), trips}});
    return with_default_span(seq({bindings, pipeline({named, stmt.span()}, original, stages, obstacle)}), stmt.span());
  }

  Prefetches asynchronous_prefetches(const Stmt& original) {
    Prefetches found = find_prefetches(original, launch()->body);
    std::erase_if(found.copies, [&](const Stmt& copy) {
      const Issue& issue = issues_.at(copy.get());
      if (!issue.stmt) found.refusals.push_back({copy, issue.refusal});
      return !issue.stmt;
    });
    for (const auto& [copy, reason] : found.refusals)
      context().remark(copy.span(), "this copy is not prefetched: " + reason);
    return found;
  }

  Stmt pipeline(const Stmt& stmt, const Stmt& original, int64_t stages, const std::string& obstacle) {
    const For& serial = *stmt.as<For>();
    if (!obstacle.empty()) {
      context().remark(stmt.span(), "this loop is not pipelined: " + obstacle);
      return stmt;
    }
    const Prefetches prefetches = asynchronous_prefetches(original);
    if (prefetches.copies.empty()) return stmt;
    ++pipelines_;
    context().remark(stmt.span(),
                     fmt::format("{} copies run {} iterations ahead", prefetches.copies.size(), stages - 1));

    std::vector<Buffer> destinations;
    for (const Stmt& copy : prefetches.copies) destinations.push_back(filled_by(copy));
    const RingBuffers rings(destinations, stages);
    const Stmt slice =
        prefetch_slice(serial.body, prefetches, [&](const Stmt& copy) { return issues_.at(copy.get()).stmt; });
    const auto slot_of = [&](const Expr& step) { return cast(DType::Int32, floormod(step, stages)); };
    // Every step commits a group, even an empty one, so that counting groups counts steps.
    const auto issue = [&](const Expr& step) {
      const Stmt copies = with_fresh_definitions(substitute(slice, serial.var, serial.min + step));
      return seq({only_if(step < serial.extent, rings.in_slot(copies, slot_of(step))), queue_.commit()});
    };
    For steady = serial;
    steady.kind = LoopKind::Serial;
    steady.num_stages = 0;
    const Expr step = serial.var - serial.min;
    steady.body = seq({queue_.wait(stages - 2), issue(step + (stages - 1)),
                       rings.in_slot(without_statements(serial.body, prefetches.copies), slot_of(step))});
    const Stmt prologue = loop("stage", make_int(step.dtype(), stages - 1), LoopKind::Unrolled, issue);
    return with_default_span(seq({rings.allocations(), prologue, steady}), stmt.span());
  }

  const passes::CopyQueue& queue_;
  int64_t most_stages_;
  int pipelines_ = 0;
  std::unordered_map<const Node*, Issue> issues_;
};

PrimFunc pipeline_within_budget(const PrimFunc& func, PassContext& context, const passes::CopyQueue& queue) {
  int64_t asked = 0;
  for_each<For>(func, [&](const For& serial, const Object&) { asked = std::max(asked, serial.num_stages); });
  const size_t earlier_remarks = context.remarks.size();
  for (int64_t stages = std::min<int64_t>(asked, 64);; --stages) {
    PrimFunc result = Pipeliner(context, queue, stages).run(func);
    if (stages < 2 || fits_shared_memory(result, context)) return result;
    context.remarks.resize(earlier_remarks);
    context.remark(func.span(), fmt::format("{} stages need too much shared memory", stages));
  }
}

}  // namespace

/// Issues the global-to-shared copies and gathers of a T.Pipelined loop `num_stages - 1` iterations early, into ring
/// buffers:
///
///     issue steps 0 .. stages-2
///     for k:  wait for step k;  issue step k + stages-1;  the rest of the body, on slot k % stages
///
/// The slot that an issue overwrites was last read in the iteration before, so one barrier after the wait serves both.
Pass passes::pipeline_loops(CopyQueue queue) {
  return {.name = "PipelineLoops",
          .summary = "prefetches the copies of T.Pipelined loops asynchronously",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function([queue = std::move(queue)](const PrimFunc& func, PassContext& context) {
            return pipeline_within_budget(func, context, queue);
          })};
}

}  // namespace tilec
