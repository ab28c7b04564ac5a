#include <unordered_map>

#include "backends/cpu/architectures.h"
#include "backends/cpu/passes/cpu_passes.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "src/arith/linear_form.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cpu {
namespace {

/// `x += a * b` on a tile's element, with one rounding.
Stmt fused_sum(const Store& write, const Stmt& unchanged) {
  const auto* sum = write.value.as<Binary>();
  const DType dtype = write.buffer->dtype;
  if (sum == nullptr || sum->op != BinaryOp::Add || write.buffer->scope == Scope::Global || !is_float(dtype) ||
      bytes_of(dtype) < 4)
    return unchanged;
  for (const auto& [total, term] : {std::pair{sum->a, sum->b}, std::pair{sum->b, sum->a}}) {
    const auto* product = term.as<Binary>();
    if (product != nullptr && product->op == BinaryOp::Mul && same_expr(total, load(write.buffer, write.indices)))
      return {Store{write.buffer, call("fma", {product->a, product->b, total}), write.indices}, unchanged.span()};
  }
  return unchanged;
}

Stmt with_fused_sums(const Stmt& stmt) {
  return stmt.kind() == NodeKind::For ? rewrite_bottom_up<Store>(stmt, fused_sum)
                                      : map_child_stmts(stmt, with_fused_sums);
}

/// Whether each row of the parallel loop has its own part of all that is written, in every step.
bool has_separate_rows(const Parallel& parallel) {
  const std::vector<Access> accesses = accesses_of(parallel.body);
  std::unordered_map<const Node*, Buffer> written;
  for (const Access& access : accesses) {
    if (access.writes) written.try_emplace(access.storage(), access.buffer);
  }
  return std::ranges::all_of(accesses, [&](const Access& access) {
    const auto found = written.find(access.storage());
    const Exprs& indices = access.indices();
    return found == written.end() ||
           (access.buffer.same_as(found->second) && access.buffer->scope != Scope::Global &&
            indices.size() >= parallel.vars.size() &&
            std::equal(parallel.vars.begin(), parallel.vars.end() - 1, indices.begin(), same_expr));
  });
}

Stmt row_by_row(const For& serial, const Stmt& unchanged) {
  const auto* parallel = serial.body.as<Parallel>();
  if (parallel == nullptr || parallel->vars.size() < 2 || !all_constant(parallel->extents) ||
      serial.kind == LoopKind::Vectorized || !is_arithmetic(serial.min) || !is_arithmetic(serial.extent))
    return unchanged;
  const bool is_plain = !contains(parallel->body, [](const Object& node) {
    if (const auto* applied = node.as<Call>()) return applied->op->effect != Effect::Pure;
    return is_stmt(node.kind()) && node.kind() != NodeKind::Seq && node.kind() != NodeKind::Let &&
           node.kind() != NodeKind::If && node.kind() != NodeKind::Store;
  });
  const bool follows_rows = contains(parallel->body, [&](const Object& node) {
    const auto* read = node.as<Load>();
    return read != nullptr && read->buffer->scope == Scope::Global && read->indices.size() > 1 &&
           mentions(read->indices.back(), serial.var);
  });
  if (!is_plain || !follows_rows || !has_separate_rows(*parallel)) return unchanged;
  Parallel rows{.extents = parallel->extents, .vars = parallel->vars};
  rows.extents.pop_back();
  rows.vars.pop_back();
  For steps = serial;
  steps.body = Stmt(For{.min = 0,
                        .extent = cast(DType::Int32, parallel->extents.back()),
                        .var = parallel->vars.back(),
                        .kind = LoopKind::Vectorized,
                        .body = parallel->body},
                    serial.body.span());
  rows.body = Stmt(std::move(steps), unchanged.span());
  return {std::move(rows), unchanged.span()};
}

}  // namespace

/// Prepares loops that sum products, as a GEMV does. Where the steps go along a tensor's rows, each row takes all its
/// steps before the next, so that memory is read in order and the row's sums can stay in registers. Products are fused
/// with sums.
Pass hold_sums() {
  return {.name = "HoldSums",
          .summary = "finishes each row's sums before the next, and fuses their products",
          .needs = {Form::Tile},
          .skippable = true,
          .changes_rounding = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            const Stmt body = rewrite_bottom_up<For>(func->body, row_by_row);
            return with_body(func, find_architecture(context.target.arch).has("fma") ? with_fused_sums(body) : body);
          })};
}

}  // namespace tilec::cpu
