#include "backends/common/portable_passes.h"

#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/prefetch_analysis.h"
#include "passes/site_rewriter.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"
#include "tilec/runtime/backend.h"

namespace tilec {
namespace {

/// For addresses, and operands on their way to a matrix unit.
constexpr int64_t kSpareRegisters = 64;
constexpr int64_t kMostPrefetchRegisters = 64;

int64_t registers_for(const FragmentLayout& layout, DType dtype) {
  return (layout.register_count() * bytes_of(dtype) + 3) / 4;
}

/// A gemm's A counts twice, since it is copied to where the instruction wants it.
int64_t fragment_registers(const Stmt& loop) {
  std::unordered_set<const Node*> seen;
  int64_t total = 0;
  const auto add = [&](const Buffer& buffer) {
    total += buffer->layout ? registers_for(*buffer->layout, buffer->dtype) : 0;
  };
  for (const Access& access : accesses_of(loop)) {
    if (seen.insert(access.storage()).second) add(access.buffer);
  }
  for_each<Gemm>(loop, [&](const Gemm& gemm, const Object&) { add(gemm.a->buffer); });
  return total;
}

Stmt with_regions(const Stmt& op, const Region& src, const Region& dst) {
  Copy copy = *op.as<Copy>();
  copy.src = src;
  copy.dst = dst;
  return {std::move(copy), op.span()};
}

class RegisterPrefetcher final : public SiteRewriter {
 public:
  RegisterPrefetcher(PassContext& context, int64_t (*registers)(const Target&, int64_t))
      : SiteRewriter(context), registers_(registers) {}

 private:
  /// The registers that hold the next tile of each copy.
  using Stages = std::unordered_map<const Node*, Buffer>;

  Stmt rewrite(const Stmt& stmt) override {
    Stmt result = rewrite_children(stmt);
    const auto* serial = stmt.as<For>();
    if (serial == nullptr || serial->kind != LoopKind::Pipelined || launch() == nullptr) return result;

    std::string obstacle;
    if (serial->num_stages < 2) obstacle = "it has one stage";
    if (jumps_out(serial->body)) obstacle = "it has a break, continue or return";
    if (!result.same_as(stmt)) obstacle = "a loop inside it is";
    if (obstacle.empty()) return pipeline(stmt);
    context().remark(stmt.span(), "this loop is not pipelined: " + obstacle);
    return result;
  }

  /// Gives registers to the copies that can have them, and drops the others from `prefetches`.
  Stages choose_stages(const Stmt& loop, Prefetches& prefetches) {
    Stages stages;
    const int64_t available = registers_(context().target, launch()->threads) - kSpareRegisters;
    int64_t unused = std::min(available - fragment_registers(loop), kMostPrefetchRegisters);
    std::erase_if(prefetches.copies, [&](const Stmt& op) {
      if (op.as<Copy>() == nullptr) return true;
      const Copy& copy = *op.as<Copy>();
      const DType dtype = copy.src->buffer->dtype;
      if (!copy.loop_layout || !copy.dispatch.empty() || registers_for(*copy.loop_layout, dtype) > unused) {
        prefetches.refusals.push_back({op, "there are no registers to hold it"});
        return true;
      }
      unused -= registers_for(*copy.loop_layout, dtype);
      BufferNode fields =
          *temporary(copy.dst->buffer->name + "_next", copy.loop_layout->shape(), dtype, Scope::Fragment);
      fields.layout = copy.loop_layout;
      stages.emplace(op.get(), Buffer(std::move(fields), op.span()));
      return false;
    });
    for (const auto& [copy, reason] : prefetches.refusals)
      context().remark(copy.span(), "this copy is not prefetched: " + reason);
    return stages;
  }

  Stmt pipeline(const Stmt& stmt) {
    For steady = *stmt.as<For>();
    Prefetches prefetches = find_prefetches(stmt, launch()->body);
    const Stages stages = choose_stages(stmt, prefetches);
    if (stages.empty()) return stmt;
    context().remark(stmt.span(), fmt::format("{} copies run one iteration ahead, into registers", stages.size()));

    Stmts before;
    for (Expr* bound : {&steady.min, &steady.extent}) {
      if (is_arithmetic(*bound)) continue;
      const Var named(bound == &steady.min ? "first" : "trips", steady.var.dtype());
      before.emplace_back(Let{std::exchange(*bound, named), named});
    }
    const Stmt body = steady.body;
    const auto fetch = [&](const Prefetches& some, const Expr& step) {
      const Stmt slice = prefetch_slice(
          body, some, [&](const Stmt& op) { return with_regions(op, op.as<Copy>()->src, whole(stages.at(op.get()))); });
      return only_if(step < steady.extent, with_fresh_definitions(substitute(slice, steady.var, steady.min + step)));
    };
    Substitution commits;
    for (const Stmt& op : prefetches.copies) {
      before.emplace_back(Alloc{stages.at(op.get())});
      commits[op.get()] = with_regions(op, whole(stages.at(op.get())), op.as<Copy>()->dst);
    }
    before.push_back(fetch(prefetches, make_int(steady.var.dtype(), 0)));

    // A fetch stands outside the conditions around its copy, since they may hold in the next iteration alone.
    Stmts items;
    Prefetches due{.early_bindings = prefetches.early_bindings};
    const auto fetch_due = [&] {
      if (!due.copies.empty()) items.push_back(fetch(due, steady.var - steady.min + 1));
      due.copies.clear();
    };
    for (const Stmt& item : statements_of(body)) {
      if (!stages.contains(item.get())) fetch_due();
      items.push_back(substitute(item, commits));
      std::ranges::copy_if(prefetches.copies, std::back_inserter(due.copies),
                           [&](const Stmt& op) { return mentions(item, op); });
    }
    fetch_due();
    steady.body = seq(items);
    steady.kind = LoopKind::Serial;
    steady.num_stages = 0;
    return with_default_span(seq({seq(before), steady}), stmt.span());
  }

  int64_t (*registers_)(const Target&, int64_t);
};

Verdict is_queued(const Copy& copy, const Site& /*site*/) {
  return copy.async && !copy.barrier ? Verdict::yes() : Verdict::no({});
}

Stmt lower_immediately(const Copy& copy, const Site& /*site*/) { return *as_parallel(copy); }

}  // namespace

/// Splits the global-to-shared copies of a T.Pipelined loop in two, and runs the first half an iteration early:
///
///     fetch step 0 into registers
///     for k:  store the registers to shared memory;  fetch step k + 1;  the rest of the body
///
/// The loads are in flight while the body computes, and no more shared memory is needed.
Pass prefetch_to_registers(int64_t (*registers)(const Target& target, int64_t threads)) {
  return {.name = "PrefetchToRegisters",
          .summary = "loads the next tiles of T.Pipelined loops into registers",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function([registers](const PrimFunc& func, PassContext& context) {
            return RegisterPrefetcher(context, registers).run(func);
          })};
}

Pass check_emission() {
  return {.name = "CheckEmission",
          .summary = "refuses operations that the target's emitter cannot write",
          .needs = {Form::Synced},
          .run = [](const Module& module, PassContext& context) {
            if (const Backend* backend = find_backend(context.target.kind)) backend->emit_source(module, context);
            return module;
          }};
}

Variant immediate_copy(const std::string& target_kind) {
  return {.primitive = "copy",
          .target_kind = target_kind,
          .name = target_kind + ".immediate",
          .priority = 1,
          .when = {predicate("queued", is_queued)},
          .lower = lowering(lower_immediately)};
}

}  // namespace tilec
