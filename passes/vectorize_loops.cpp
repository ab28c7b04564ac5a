#include <unordered_set>

#include "passes/alignment.h"
#include "passes/build.h"
#include "passes/passes.h"
#include "passes/simplify.h"
#include "src/analysis/accesses.h"
#include "src/analysis/scoped_rewriter.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int64_t kMostLanes = 32;

bool is_memory(const Buffer& buffer) { return buffer->scope == Scope::Global || is_shared(buffer->scope); }

/// Whether two accesses of one iteration may touch the same element.
bool may_coincide(const Buffer& buffer, const Exprs& indices, const Access& other) {
  if (other.storage() != buffer->data.get()) return false;
  const bool is_element = other.site.kind() != NodeKind::Address;
  if (!is_element || !other.buffer.same_as(buffer) || !buffer->strides.empty()) return true;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const Expr& first = indices[axis];
    const Expr& second = other.indices()[axis];
    if (!is_index_type(first.dtype()) || first.dtype() != second.dtype() || !is_arithmetic(first)) continue;
    LinearForm distance = LinearForm::of(first);
    distance.add(LinearForm::of(second), -1);
    if (distance.terms.empty() && distance.constant != 0) return false;
  }
  return true;
}

enum class Move : uint8_t { Load, Store, Add };

/// Moves the contiguous loads of one short loop before it and its contiguous stores and atomic sums after it, as wide
/// moves to and from registers. The iterations do not meet in memory, so only the order within one of them has to be
/// kept.
class Widener {
 public:
  Widener(const For& loop, const Target& target, const Facts& facts)
      : loop_(loop), lanes_(*constant_of(loop.extent)), target_(target), facts_(facts) {
    varying_.insert(loop.var.get());
    walk(loop.body, [&](const Object& node) {
      if (const auto* let = node.as<Let>()) varying_.insert(let->var.get());
      if (const auto* atomic = node.as<Atomic>()) varying_.insert(atomic->result.get());
      if (const auto* view = node.as<View>()) varying_.insert(view->buffer.get());
      return is_stmt(node.kind());
    });
    for (const Access& access : accesses_of(loop.body)) {
      if (access.writes) varying_.insert(access.storage());
    }
  }

  Stmt widen() {
    const auto* branch = loop_.body.as<If>();
    if (branch != nullptr && !branch->else_case && is_invariant(branch->condition)) {
      For inner = loop_;
      inner.body = branch->then_case;
      Widener nested(inner, target_, facts_);
      const Stmt widened = nested.widen();
      wide_moves_ = nested.wide_moves_;
      narrow_accesses_ = nested.narrow_accesses_;
      return only_if(branch->condition, widened);
    }
    unvisited_ = accesses_of(loop_.body);
    For result = loop_;
    result.body = visit(loop_.body, make_bool(true));
    for (const Access& access : accesses_of(result.body)) narrow_accesses_ += is_memory(access.buffer) ? lanes_ : 0;
    return seq({seq(before_), is_empty(result.body) ? Stmt() : Stmt(result), seq(after_)});
  }

  /// Memory instructions in the result of `widen`.
  int64_t instructions() const { return wide_moves_ + narrow_accesses_; }
  bool is_all_wide() const { return narrow_accesses_ == 0; }

 private:
  bool is_invariant(const Object& operand) const {
    return !contains(operand, [&](const Object& node) {
      const auto* buffer = node.as<BufferNode>();
      const auto* applied = node.as<Call>();
      return varying_.contains(node.get()) || (buffer != nullptr && varying_.contains(buffer->data.get())) ||
             (applied != nullptr && applied->op->effect != Effect::Pure);
    });
  }

  /// How many neighbouring lanes read each element, as those do that unpack its parts.
  int64_t lanes_for_an_element(const Exprs& indices) const {
    if (indices.empty() || !is_index_type(indices.back().dtype())) return 1;
    for (const LinearForm::Term& term : LinearForm::of(indices.back()).terms) {
      const auto* quotient = term.atom.as<Binary>();
      if (quotient == nullptr || quotient->op != BinaryOp::FloorDiv || !quotient->a.same_as(loop_.var)) continue;
      const int64_t sharers = constant_of(quotient->b).value_or(0);
      if (sharers > 1 && lanes_ % sharers == 0) return sharers;
    }
    return 1;
  }

  /// The elements that one move takes, or 1. Turns `indices` into those of the first lane.
  int64_t move_width(const Buffer& buffer, Exprs& indices, int64_t sharers = 1) const {
    if (!is_memory(buffer) || indices.empty() || !is_index_type(indices.back().dtype()) ||
        varying_.contains(buffer.get()))
      return 1;
    LinearForm start = LinearForm::of(indices.back());
    start.add(cast(start.dtype, floordiv(loop_.var, sharers)), -1);
    indices.back() = start.to_expr();
    if (!std::ranges::all_of(indices, [&](const Expr& index) { return is_invariant(index); })) return 1;
    int64_t width = std::min(lanes_ / sharers, target_.vector_bytes / bytes_of(buffer->dtype));
    while (width > 1 && !is_aligned_run(buffer, indices, width, facts_)) width /= 2;
    return width;
  }

  Stmt moves(const Buffer& buffer, const Exprs& first, const Buffer& registers, int64_t width, Move move) {
    const int64_t parts = *constant_of(registers->shape[0]) / width;
    wide_moves_ += parts;
    return unrolled("part", parts, [&](const Expr& part) {
      Exprs indices = first;
      indices.back() = indices.back() + part * width;
      const Expr memory = address(buffer, indices);
      const Expr held = address(registers, {part * width});
      if (move == Move::Load) return perform("vector_move", {held, memory, width});
      return perform(move == Move::Add ? "vector_atomic_add" : "vector_move", {memory, held, width});
    });
  }

  Buffer registers_for(const Buffer& buffer, int64_t count) {
    const Buffer registers = temporary(buffer->name + "_vector", {count}, buffer->dtype, Scope::Local);
    before_.emplace_back(Alloc{registers});
    return registers;
  }

  /// The register that stands for `read`, or null. Where `reached` is false, it holds `otherwise` if that is given.
  Expr preload(const Load& read, const Expr& reached, const Expr& otherwise) {
    Exprs first = read.indices;
    const int64_t sharers = lanes_for_an_element(first);
    const int64_t width = move_width(read.buffer, first, sharers);
    const auto is_written = [&](const Access& write) { return may_coincide(read.buffer, read.indices, write); };
    if (width == 1 || std::ranges::any_of(written_, is_written)) return {};
    const Buffer registers = registers_for(read.buffer, lanes_ / sharers);
    const Stmt fetch = moves(read.buffer, first, registers, width, Move::Load);
    if (otherwise) {
      before_.emplace_back(If{reached, fetch, unrolled("v", lanes_ / sharers, [&](const Expr& v) {
                                return store(registers, {v}, otherwise);
                              })});
    } else {
      before_.push_back(only_if(reached, fetch));
    }
    if (sharers == 1) preloaded_.insert(registers.get());
    return load(registers, {floordiv(loop_.var, sharers)});
  }

  /// `reached` is the condition, the same in all lanes, under which `expr` is evaluated.
  Expr visit(const Expr& expr, const Expr& reached) {
    if (const auto* read = expr.as<Load>()) {
      if (Expr held = preload(*read, reached, {})) return held;
    }
    if (const auto* select = expr.as<Select>()) {
      if (!is_invariant(select->condition))
        return {Select{visit(select->condition, reached), select->true_value, select->false_value}, expr.span()};
      const Expr taken = logical_and(reached, select->condition);
      if (const auto* read = select->true_value.as<Load>(); read != nullptr && scalar_of(select->false_value)) {
        if (Expr held = preload(*read, taken, select->false_value)) return held;
      }
      const Expr not_taken = logical_and(reached, logical_not(select->condition));
      return {Select{select->condition, visit(select->true_value, taken), visit(select->false_value, not_taken)},
              expr.span()};
    }
    const auto* operation = expr.as<Binary>();
    if (operation != nullptr && (operation->op == BinaryOp::And || operation->op == BinaryOp::Or)) return expr;
    return visit_operands(expr, reached);
  }

  template <class Handle>
  Handle visit_operands(const Handle& node, const Expr& reached) {
    return map_children(node, [&](const Object& child) -> Object {
      return is_expr(child.kind()) ? Object(visit(Expr(child.get()), reached)) : child;
    });
  }

  bool has_wide_form(const Atomic& update) const {
    const DType dtype = update.buffer->dtype;
    return target_.has("vector atomics") && update.buffer->scope == Scope::Global && update.op == Combiner::Sum &&
           update.order == MemoryOrder::Relaxed && !update.result && is_float(dtype) &&
           (bytes_of(dtype) == 2 || bytes_of(dtype) == 4);
  }

  Stmt defer(const Stmt& stmt, const Store& write, const Expr& reached, Move move) {
    Exprs first = write.indices;
    const int64_t width = move_width(write.buffer, first);
    const auto touches = [&](const Access& access) { return may_coincide(write.buffer, write.indices, access); };
    // Threads that store to one element then do so in the same lane, and so still in the order of a serial loop.
    const bool keeps_order = loop_.kind == LoopKind::Vectorized || width == lanes_;
    if (width == 1 || !keeps_order || std::ranges::any_of(unvisited_, touches)) return stmt;
    const auto* source = write.value.as<Load>();
    const bool is_plain_copy = source != nullptr && preloaded_.contains(source->buffer.get());
    const Buffer registers = is_plain_copy ? source->buffer : registers_for(write.buffer, lanes_);
    after_.push_back(
        only_if(reached, with_default_span(moves(write.buffer, first, registers, width, move), stmt.span())));
    return is_plain_copy ? seq({}) : Stmt(Store{registers, write.value, {loop_.var}}, stmt.span());
  }

  Stmt visit(const Stmt& stmt, const Expr& reached) {
    if (stmt.kind() == NodeKind::Seq)
      return map_child_stmts(stmt, [&](const Stmt& item) { return visit(item, reached); });
    if (const auto* branch = stmt.as<If>(); branch != nullptr && is_invariant(branch->condition)) {
      pass_over(branch->condition);
      If result{branch->condition, visit(branch->then_case, logical_and(reached, branch->condition))};
      if (branch->else_case)
        result.else_case = visit(branch->else_case, logical_and(reached, logical_not(branch->condition)));
      return {result, stmt.span()};
    }
    const Stmt result = stmt.kind() == NodeKind::While ? stmt : visit_operands(stmt, reached);
    pass_over(stmt);
    const auto* write = result.as<Store>();
    if (write != nullptr) return defer(result, *write, reached, Move::Store);
    const auto* update = result.as<Atomic>();
    if (update == nullptr || !has_wide_form(*update)) return result;
    return defer(result, {update->buffer, update->value, update->indices}, reached, Move::Add);
  }

  void pass_over(const Object& part) {
    const std::vector<Access> accesses = accesses_of(part);
    for (const Access& access : accesses) {
      if (access.writes) written_.push_back(access);
    }
    unvisited_.erase(unvisited_.begin(), unvisited_.begin() + static_cast<ptrdiff_t>(accesses.size()));
  }

  const For& loop_;
  int64_t lanes_;
  const Target& target_;
  const Facts& facts_;
  std::unordered_set<const Node*> varying_;
  std::vector<Access> written_;
  std::unordered_set<const Node*> preloaded_;
  std::vector<Access> unvisited_;
  Stmts before_;
  Stmts after_;
  int64_t wide_moves_ = 0;
  int64_t narrow_accesses_ = 0;
};

/// Whether it is an innermost serial loop whose iterations can meet only in registers: it does nothing but compute, and
/// each memory that it writes has one store and no load.
bool is_plain_serial(const For& loop) {
  const auto is_more = [](const Object& node) {
    if (const auto* applied = node.as<Call>()) return applied->op->effect != Effect::Pure;
    const NodeKind kind = node.kind();
    return is_stmt(kind) && kind != NodeKind::Seq && kind != NodeKind::Let && kind != NodeKind::Store &&
           kind != NodeKind::If;
  };
  if (loop.kind != LoopKind::Serial || contains(loop.body, is_more)) return false;
  const std::vector<Access> accesses = accesses_of(loop.body);
  return std::ranges::none_of(accesses, [&](const Access& access) {
    return access.writes && is_memory(access.buffer) &&
           std::ranges::count(accesses, access.storage(), &Access::storage) > 1;
  });
}

class Vectorizer final : public ScopedRewriter {
 public:
  explicit Vectorizer(PassContext& context) : context_(context) {}

 private:
  Stmt rewrite(const Stmt& original) override {
    Stmt stmt = rewrite_children(original);
    const auto* whole = stmt.as<For>();
    if (whole == nullptr || launch() == nullptr) return stmt;
    const bool is_serial = whole->kind != LoopKind::Vectorized;
    if (is_serial ? !is_plain_serial(*whole) : jumps_out(whole->body)) return stmt;
    const int64_t trips = constant_of(whole->extent).value_or(0);
    const auto memory_accesses =
        std::ranges::count_if(accesses_of(whole->body), [](const Access& access) { return is_memory(access.buffer); });
    if (trips < 2 || memory_accesses == 0 || !is_arithmetic(whole->min)) return stmt;

    // A guard may be the same in all lanes of a short vector, but not of a long one.
    int64_t fewest = trips * memory_accesses;
    Stmt best = stmt;
    for (int64_t lanes = std::min(trips & -trips, is_serial ? context_.target.vector_bytes : kMostLanes); lanes > 1;
         lanes /= 2) {
      int64_t instructions = 0;
      bool is_all_wide = false;
      const Stmt attempt =
          loop("piece", trips / lanes, is_serial ? LoopKind::Serial : LoopKind::Unrolled, [&](const Expr& piece) {
            const Facts::Scope scope(facts());
            if (const Var var = downcast<Var>(piece)) facts().bind(var, {0, trips / lanes - 1});
            const Stmt narrowed = simplify_statement(piece_of(*whole, piece, lanes), facts());
            if (narrowed.kind() != NodeKind::For) return narrowed;
            Widener widener(*narrowed.as<For>(), context_.target, facts());
            Stmt widened = widener.widen();
            instructions = widener.instructions() * (trips / lanes);
            is_all_wide = widener.is_all_wide();
            return widened;
          });
      if (instructions < fewest || (is_serial && instructions == fewest && !best.same_as(stmt)))
        std::tie(best, fewest) = std::pair(attempt, instructions);
      if (is_all_wide && !is_serial) break;
    }
    if (best.same_as(stmt) && !is_serial)
      context_.remark(stmt.span(), "not vectorised: no access is provably contiguous, aligned and guarded as a whole");
    return with_default_span(best, stmt.span());
  }

  static Stmt piece_of(const For& whole, const Expr& piece, int64_t lanes) {
    return loop("v", lanes, whole.kind == LoopKind::Serial ? LoopKind::Unrolled : whole.kind, [&](const Expr& lane) {
      return substitute(whole.body, whole.var, cast(whole.var.dtype(), whole.min + piece * lanes + lane));
    });
  }

  PassContext& context_;
};

}  // namespace

/// Gives vectorised loops, and serial ones that could be, wide memory accesses where these are provably aligned.
/// Arithmetic stays scalar.
Pass passes::vectorize_loops() {
  return {.name = "VectorizeLoops",
          .summary = "turns contiguous accesses into wide moves",
          .needs = {Form::Thread},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            return func->explicit_bounds && !context.enabled("tir.disable_vectorize") ? Vectorizer(context).run(func)
                                                                                      : func;
          })};
}

}  // namespace tilec
