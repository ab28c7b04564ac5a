#include <unordered_map>

#include "passes/arena.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/layout/placement.h"
#include "passes/passes.h"
#include "src/analysis/accesses.h"
#include "src/analysis/scoped_rewriter.h"
#include "src/arith/evaluate.h"
#include "src/layout/algebra.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int64_t kMostFragmentBytes = 8 * 1024;
constexpr int64_t kMostLocalBytes = 256 * 1024;
constexpr int64_t kMostReplicatedElements = 32;
constexpr int64_t kMostCasesChecked = int64_t{1} << 18;

/// How one fragment is used outside tile ops.
struct Usage {
  int64_t threads = 0;  ///< of the block; 0 if there is no such use
  std::string needs_shared;
  bool holds_thread_values = false;
  bool used_as_tile = false;
  bool only_passes_tensor = true;
  bool is_multiplied = false;
};

bool passes_tensor_to_gemm(const Stmt& op, const Access& access) {
  if (const auto* gemm = op.as<Gemm>()) return access.site.same_as(gemm->a) && gemm->dispatch.empty();
  const auto* copy = op.as<Copy>();
  return copy != nullptr && access.writes && !copy->loop_layout && copy->src->buffer->scope == Scope::Global &&
         copy->src->buffer->dtype == access.buffer->dtype;
}

class UsageFinder final : public ScopedRewriter {
 public:
  std::unordered_map<const Node*, Usage> usages;

 private:
  Stmt rewrite(const Stmt& stmt) override {
    if (launch() == nullptr) return rewrite_children(stmt);
    if (const auto* alloc = stmt.as<Alloc>()) check_size(alloc->buffer);
    if (is_tile_op(stmt.kind())) {
      note_tile_op(stmt);
      return stmt;
    }
    const bool has_body =
        contains(stmt, [&](const Object& node) { return !node.same_as(stmt) && is_stmt(node.kind()); });
    if (!has_body) note_thread_accesses(stmt);
    for_each_child(stmt, [&](const Object& child) {
      if (has_body && is_expr(child.kind())) note_thread_accesses(child);
    });
    return rewrite_children(stmt);
  }

  /// Far beyond the registers, a toolchain takes hours to unroll the loops over such an array, or cannot hold it.
  void check_size(const Buffer& buffer) {
    if (buffer->scope != Scope::Fragment && buffer->scope != Scope::Local) return;
    const bool is_fragment = buffer->scope == Scope::Fragment;
    const int64_t bytes = bytes_of(buffer) / (is_fragment ? launch()->threads : 1);
    const int64_t limit = is_fragment ? kMostFragmentBytes : kMostLocalBytes;
    if (bytes <= limit) return;
    throw error(buffer.span(), "'{}' would take {} bytes in each thread, and the limit is {}", buffer->name, bytes,
                limit)
        .help("use a smaller tile, or more threads");
  }

  void note_tile_op(const Stmt& op) {
    const auto parallel = as_parallel(op);
    for (const Access& access : accesses_of(parallel ? parallel->body : op)) {
      if (access.buffer->scope != Scope::Fragment) continue;
      if (!parallel && access.site.kind() == NodeKind::Load) note_thread_access(access);
      Usage& usage = usages[access.storage()];
      usage.used_as_tile = true;
      usage.only_passes_tensor = usage.only_passes_tensor && passes_tensor_to_gemm(op, access);
      usage.is_multiplied = usage.is_multiplied || op.kind() == NodeKind::Gemm;
      if (access.is_atomic && (op.kind() != NodeKind::Parallel || access.site.as<Atomic>()->result))
        usage.needs_shared = "it is used as memory";
      if (access.site.kind() == NodeKind::Address) usage.needs_shared = "its address is taken";
    }
    for (const Expr& extent : parallel ? parallel->extents : Exprs()) note_thread_accesses(extent);
  }

  void note_thread_accesses(const Object& root) {
    for (const Access& access : accesses_of(root)) {
      if (access.buffer->scope == Scope::Fragment) note_thread_access(access);
    }
  }

  void note_thread_access(const Access& access) {
    Usage& usage = usages[access.storage()];
    usage.threads = launch()->threads;
    const auto is_uniform = [&](const Expr& index) { return uniformity().is_uniform(index); };
    if (access.is_atomic || access.site.kind() == NodeKind::Address) {
      usage.needs_shared = "it is used as memory";
    } else if (access.buffer->layout) {
      if (!is_own_element(access)) usage.needs_shared = "a thread may touch an element that it does not hold";
    } else if (!std::ranges::all_of(access.indices(), is_uniform)) {
      usage.needs_shared = "threads index it differently outside T.Parallel";
    } else if (access.writes && (may_diverge() || group().count < launch()->threads)) {
      usage.needs_shared = "only some threads write it";
    } else if (bytes_of(access.buffer) > kMostReplicatedElements * bytes_of(access.buffer->dtype)) {
      usage.needs_shared = "it is indexed outside T.Parallel and is too large for every thread to hold";
    } else if (access.writes && !uniformity().is_uniform(access.site)) {
      usage.holds_thread_values = true;
    }
  }

  /// Tries every thread with every value of the other variables in the indices.
  bool is_own_element(const Access& access) {
    Vars vars{launch()->thread_var};
    std::vector<Interval> ranges{{group().first, group().end() - 1}};
    int64_t cases = group().count;
    for (const Expr& index : access.indices()) {
      for_each<VarNode>(index, [&](const VarNode&, const Object& node) {
        if (std::ranges::any_of(vars, [&](const Var& var) { return var.same_as(node); })) return;
        vars.push_back(downcast<Var>(node));
        ranges.push_back(facts().range(vars.back()).meet({-kMostCasesChecked, kMostCasesChecked}));
        cases = std::min(cases * (ranges.back().hi - ranges.back().lo + 1), kMostCasesChecked);
      });
    }
    if (cases >= kMostCasesChecked) return false;
    for (int64_t number = 0; number < cases; ++number) {
      std::vector<int64_t> values;
      int64_t rest = number;
      for (const Interval& range : ranges) {
        values.push_back(range.lo + rest % (range.hi - range.lo + 1));
        rest /= range.hi - range.lo + 1;
      }
      std::vector<int64_t> element;
      for (const Expr& index : access.indices()) element.push_back(evaluate(index, vars, values).value_or(-1));
      const bool is_known = std::ranges::all_of(element, [](int64_t coordinate) { return coordinate >= 0; });
      if (!is_known || !access.buffer->layout->holds(values[0], element)) return false;
    }
    return true;
  }
};

PrimFunc place(const PrimFunc& func, PassContext& context) {
  UsageFinder finder;
  finder.run(func);
  StorageSet to_shared;
  // What is left once every shared buffer has two slots.
  int64_t room = context.target.has("cp.async") ? context.target.max_shared_bytes : 0;
  for_each<Launch>(func->body, [&](const Launch& launch, const Object&) {
    room = std::min(room, context.target.max_shared_bytes - 2 * plan_arena(launch).bytes);
  });
  const PrimFunc placed = change_buffers(func, [&](const Buffer& buffer, BufferNode& fields) {
    if (buffer->scope != Scope::Fragment) return false;
    const Usage& usage = finder.usages[buffer->data.get()];
    if (!usage.needs_shared.empty()) {
      context.remark(buffer.span(), fmt::format("'{}' lives in shared memory: {}", buffer->name, usage.needs_shared),
                     Remark::Topic::Demotion, buffer->name);
      to_shared.insert(buffer->data.get());
      return false;
    }
    if (usage.threads == 0 && usage.only_passes_tensor && usage.is_multiplied && !buffer->layout &&
        2 * bytes_of(buffer) <= room) {
      context.remark(
          buffer.span(),
          fmt::format("'{}' lives in shared memory, which it can be loaded into ahead of its gemm", buffer->name));
      to_shared.insert(buffer->data.get());
      room -= 2 * bytes_of(buffer);
    }
    if (usage.threads == 0 || buffer->layout) return false;
    if (usage.holds_thread_values && !usage.used_as_tile) {
      fields.scope = Scope::Local;
    } else {
      fields.layout = replicate(constant_extents(buffer->shape), usage.threads);
    }
    context.remark(buffer.span(),
                   fmt::format("every thread holds all of '{}': it is indexed outside T.Parallel", buffer->name));
    return true;
  });
  return move_to_shared(placed, to_shared);
}

}  // namespace

PrimFunc move_to_shared(const PrimFunc& func, const StorageSet& storages) {
  return change_buffers(func, [&](const Buffer& buffer, BufferNode& fields) {
    fields.scope = Scope::SharedDynamic;
    fields.layout.reset();
    return storages.contains(buffer->data.get());
  });
}

/// Settles the fragments that single statements touch: every thread gets a copy, or they move to shared memory.
Pass passes::place_fragments() {
  return {.name = "PlaceFragments",
          .summary = "replicates fragments that are indexed outside tile ops, or moves them to shared memory",
          .needs = {Form::Tile},
          .run = on_each_function(place)};
}

}  // namespace tilec
