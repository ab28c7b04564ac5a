#include <unordered_map>

#include "backends/cpu/passes/cpu_passes.h"
#include "backends/cpu/passes/thread_effects.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "src/analysis/accesses.h"
#include "src/arith/linear_form.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cpu {
namespace {

/// So few bytes stay in the first-level cache wherever they lie.
constexpr int64_t kSmallTileBytes = 4096;
constexpr int64_t kCountlessTrips = int64_t{1} << 30;

int64_t repeated(int64_t trips, const Expr& extent) {
  return std::min(trips * std::clamp<int64_t>(constant_of(extent).value_or(kCountlessTrips), 1, kCountlessTrips),
                  kCountlessTrips);
}

/// Counts the reads of a copy's tile that would be as quick from its source.
class Readers {
 public:
  explicit Readers(const Copy& copy) : source_(copy.src), tile_(copy.dst->buffer) {}

  /// For a statement that runs `trips` times for each copy.
  int64_t count(const Stmt& stmt, int64_t trips) const {
    if (const auto* gemm = stmt.as<Gemm>()) return trips == 1 ? is_matrix(gemm->a) + is_matrix(gemm->b) : 0;
    if (const auto* copy = stmt.as<Copy>()) return trips == 1 && is_same_data(copy->src) ? 1 : 0;
    if (const auto* parallel = stmt.as<Parallel>()) {
      for (const Expr& extent : parallel->extents) trips = repeated(trips, extent);
      return parallel->vars.empty() ? 0 : count_loads(parallel->body, parallel->vars.back(), trips);
    }
    if (stmt.kind() == NodeKind::While) return 0;
    if (const auto* counted = stmt.as<For>()) trips = repeated(trips, counted->extent);
    int64_t found = 0;
    for_each_child(stmt,
                   [&](const Object& child) { found += is_stmt(child.kind()) ? count(Stmt(child.get()), trips) : 0; });
    return found;
  }

 private:
  bool is_same_data(const Region& part) const {
    return part->buffer.same_as(tile_) && is_whole(part) && source_->buffer->dtype == tile_->dtype;
  }

  int64_t is_matrix(const Region& part) const {
    const Exprs& extents = source_->extents;
    return is_same_data(part) && extents.size() >= 2 &&
           std::equal(extents.end() - 2, extents.end(), part->extents.end() - 2, same_expr);
  }

  int64_t count_loads(const Stmt& stmt, const Var& lane, int64_t trips) const {
    if (stmt.kind() == NodeKind::While) return 0;
    if (const auto* counted = stmt.as<For>()) trips = repeated(trips, counted->extent);
    const int64_t bytes = bytes_of(tile_);
    const bool is_read_seldom = bytes <= kSmallTileBytes || trips <= 2 * bytes / bytes_of(tile_->dtype);
    int64_t found = 0;
    for_each_child(stmt, [&](const Object& child) {
      if (is_stmt(child.kind())) {
        found += count_loads(Stmt(child.get()), lane, trips);
        return;
      }
      for_each<Load>(child, [&](const Load& read, const Object&) {
        found += read.buffer.same_as(tile_) && is_read_seldom && runs_along_rows(read.indices, lane) ? 1 : 0;
      });
    });
    return found;
  }

  bool runs_along_rows(const Exprs& indices, const Var& lane) const {
    const auto moves = [&](const Expr& index) { return mentions(index, lane); };
    if (indices.empty() || !std::ranges::all_of(indices, is_arithmetic)) return false;
    return std::none_of(indices.begin(), indices.end() - 1, moves) &&
           (!moves(indices.back()) || same_expr(source_->extents.back(), tile_->shape.back()));
  }

  const Region& source_;
  const Buffer& tile_;
};

class Forwarder {
 public:
  Forwarder(const Stmt& body, PassContext& context) : context_(context) {
    const auto exposed = exposed_storages(body);
    for (const Access& access : accesses_of(body)) {
      Uses& uses = uses_[access.storage()];
      ++(access.writes ? uses.writes : uses.reads);
      uses.is_exposed = exposed.contains(access.storage());
    }
    for_each<Seq>(body, [&](const Seq& sequence, const Object&) { choose_in(sequence.seq); });
  }

  Stmt apply(const Stmt& body) const {
    return Stmt(rewrite_objects(body, [&](const Object& node) { return forwarded(node); }).get());
  }

 private:
  struct Uses {
    int64_t reads = 0;
    int64_t writes = 0;
    bool is_exposed = false;
  };
  /// By storage, the statements of a sequence that touch it, in order.
  using Positions = std::unordered_map<const Node*, std::vector<size_t>>;

  bool only_renames(const Copy& copy) const {
    const Buffer& tile = copy.dst->buffer;
    const Uses& uses = uses_.at(tile->data.get());
    const bool is_global = copy.src->buffer->scope == Scope::Global;
    return !copy.async && tile->scope != Scope::Global && is_whole(copy.dst) && uses.writes == 1 && !uses.is_exposed &&
           !copy.src->buffer->data.same_as(tile->data) && !copy.src->extents.empty() &&
           all_constant(copy.src->extents) && std::ranges::all_of(copy.src->mins, is_arithmetic) &&
           (is_global ? uses_.at(copy.src->buffer->data.get()).writes == 0
                      : is_whole(copy.src) && copy.src->buffer->dtype == tile->dtype);
  }

  void choose_in(const Stmts& items) {
    if (std::ranges::none_of(items, [](const Stmt& item) { return item.kind() == NodeKind::Copy; })) return;
    Positions readers;
    Positions writers;
    for (size_t n = 0; n < items.size(); ++n) {
      for (const Access& access : accesses_of(items[n])) {
        std::vector<size_t>& positions = (access.writes ? writers : readers)[access.storage()];
        if (positions.empty() || positions.back() != n) positions.push_back(n);
      }
    }
    for (size_t n = 0; n < items.size(); ++n) {
      const auto* copy = items[n].as<Copy>();
      if (copy == nullptr || !only_renames(*copy)) continue;
      const Buffer& tile = copy->dst->buffer;
      const std::vector<size_t>& at = readers[tile->data.get()];
      const auto is_gemm = [&](size_t reader) { return items[reader].kind() == NodeKind::Gemm; };
      if (at.empty() || at.front() < n || (at.size() > 1 && !std::ranges::all_of(at, is_gemm))) continue;
      const std::vector<size_t>& changes = writers[copy->src->buffer->data.get()];
      const auto next_change = std::ranges::upper_bound(changes, n);
      if (next_change != changes.end() && *next_change <= at.back()) continue;
      if (sources_.contains(copy->src->buffer.get())) continue;
      int64_t quick = 0;
      for (const size_t reader : at) quick += Readers(*copy).count(items[reader], 1);
      if (quick != uses_.at(tile->data.get()).reads) continue;
      sources_[tile.get()] = copy->src;
      context_.remark(items[n].span(),
                      "'" + tile->name + "' is not filled; '" + copy->src->buffer->name + "' is read in its place");
    }
  }

  Object forwarded(const Object& node) const {
    if (const auto* copy = node.as<Copy>()) {
      if (sources_.contains(copy->dst->buffer.get())) return seq({});
      Copy result = *copy;
      result.src = source_of(copy->src);
      return result.src.same_as(copy->src) ? node : Stmt(std::move(result), node.span());
    }
    if (const auto* gemm = node.as<Gemm>()) {
      Gemm result = *gemm;
      result.a = source_of(gemm->a);
      result.b = source_of(gemm->b);
      return result.a.same_as(gemm->a) && result.b.same_as(gemm->b) ? node : Stmt(std::move(result), node.span());
    }
    const auto* read = node.as<Load>();
    if (read == nullptr || !sources_.contains(read->buffer.get())) return node;
    Exprs position;
    for (size_t axis = 0; axis < read->indices.size(); ++axis) {
      if (constant_of(read->buffer->shape[axis]) != 1) position.push_back(read->indices[axis]);
    }
    const Region& source = sources_.at(read->buffer.get());
    const Expr element(Load{source->buffer, element_of(source, position)}, node.span());
    return cast(read->buffer->dtype, element);
  }

  Region source_of(const Region& part) const {
    const auto found = sources_.find(part->buffer.get());
    return found == sources_.end() ? part : found->second;
  }

  PassContext& context_;
  std::unordered_map<const Node*, Uses> uses_;
  std::unordered_map<const Node*, Region> sources_;  ///< by the tile that is dropped
};

Stmt forward_in(const Stmt& launch, PassContext& context) {
  return map_child_stmts(launch, [&](const Stmt& body) { return Forwarder(body, context).apply(body); });
}

}  // namespace

/// Drops a copy that only gives its source another name, and has the tile's readers read the source. The caches do
/// for a CPU what shared memory does for a GPU.
Pass forward_tiles() {
  return {.name = "ForwardTiles",
          .summary = "drops copies that only rename data",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            // The second round follows a tile that was copied on into another.
            return with_body(func, rewrite_bottom_up<Launch>(func->body, [&](const Launch&, const Stmt& launch) {
                               return forward_in(forward_in(launch, context), context);
                             }));
          })};
}

}  // namespace tilec::cpu
