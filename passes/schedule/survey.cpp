#include "passes/schedule/survey.h"

#include "passes/build.h"
#include "passes/schedule/tile_loads.h"
#include "passes/site_rewriter.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

class Surveyor final : public SiteRewriter {
 public:
  Surveyor(const Machinery& machinery, PassContext& context) : SiteRewriter(context), machinery_(machinery) {}

  std::vector<Survey> surveys;

 private:
  Stmt rewrite(const Stmt& stmt) override {
    if (stmt.kind() == NodeKind::Launch) surveys.push_back({stmt});
    if (launch() == nullptr) return rewrite_children(stmt);
    if (may_diverge() || stmt.kind() == NodeKind::Unordered) return stmt;
    if (is_tile_op(stmt.kind())) {
      note_load(stmt);
    } else if (stmt.kind() == NodeKind::For || stmt.kind() == NodeKind::While) {
      note_loop(stmt);
    } else {
      const size_t first = surveys.back().loads.size();
      rewrite_children(stmt);
      if (stmt.kind() == NodeKind::Seq) note_leases(stmt.as<Seq>()->seq, first);
    }
    return stmt;
  }

  void note_loop(const Stmt& stmt) {
    if (!contains(stmt, [](const Object& node) { return is_tile_op(node.kind()); })) return note_load(stmt);
    if (const auto* serial = stmt.as<For>())
      surveys.back().loops.push_back({stmt, group(), !loops_.empty(), facts().range(serial->extent).hi});
    loops_.push_back(stmt);
    rewrite_children(stmt);
    loops_.pop_back();
  }

  void note_leases(const Stmts& items, size_t first_load) {
    for (LoadSite& load : std::span(surveys.back().loads).subspan(first_load)) {
      const auto place = std::ranges::find(items, load.stmt.get(), &Stmt::get);
      if (!load.tile || place == items.end()) continue;
      load.no_slot = obstacle_to_slot(items, place - items.begin(), launch()->body);
      load.is_used_later_in_block =
          std::any_of(place + 1, items.end(), [&](const Stmt& item) { return touches_storage(item, load.tile); });
    }
  }

  void note_load(const Stmt& op) {
    const auto reads_tensor = [](const Access& access) {
      return access.buffer->scope == Scope::Global && !access.writes;
    };
    if (std::ranges::none_of(accesses_of(op), reads_tensor)) return;
    LoadSite& load = surveys.back().loads.emplace_back(LoadSite{op, loops_, group(), filled_by(op)});
    load.no_engine = load.no_queue = "the target has no asynchronous copies";
    if (!load.tile || !machinery_.queue) return;
    if (const auto* gather = op.as<Parallel>()) {
      const Stmt issued = machinery_.queue->issue_gather(*gather, site());
      load.queued = issued ? with_default_span(issued, op.span()) : issued;
      load.no_queue = issued ? "" : "it does not read aligned runs along the last axis";
      load.no_engine = "it is a loop, not a T.copy";
      return;
    }
    const Stmt queued = through_engine(op, {});
    load.no_queue = refusal_of(queued);
    if (load.no_queue.empty()) load.queued = queued;
    const Expr barrier = address(temporary("barrier", {1}, DType::UInt64, Scope::SharedDynamic), {0});
    if (machinery_.engine) load.no_engine = refusal_of(through_engine(op, barrier));
  }

  std::string refusal_of(const Stmt& copy) {
    const Choice choice = Dispatcher::global().choose(copy, site());
    return choice.variant != nullptr ? "" : choice.describe();
  }

  const Machinery& machinery_;
  Stmts loops_;
};

}  // namespace

std::vector<Survey> survey_launches(const PrimFunc& func, const Machinery& machinery, PassContext& context) {
  Surveyor surveyor(machinery, context);
  surveyor.run(func);
  return std::move(surveyor.surveys);
}

Stmt through_engine(const Stmt& copy, const Expr& barrier) {
  Copy issued = *copy.as<Copy>();
  issued.async = true;
  issued.barrier = barrier;
  return {std::move(issued), copy.span()};
}

}  // namespace tilec
