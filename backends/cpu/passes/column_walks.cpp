#include "backends/cpu/passes/column_walks.h"

#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "src/arith/linear_form.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cpu {
namespace {

constexpr int64_t kRowsInAStep = 4;
constexpr int64_t kFewestRows = 64;
/// A block with a wider strip does better alone, with its sums in registers throughout.
constexpr int64_t kWidestStripBytes = 256;
/// A smaller tensor is likely to be in the cache.
constexpr int64_t kLeastTensorBytes = 1 << 20;

/// The bytes between neighbouring blocks' reads, if they read along a row that the loop picks. Otherwise 0.
int64_t strip_bytes_of(const Access& access, const For& rows, const Var& block) {
  const Buffer& tensor = access.buffer;
  const Exprs& indices = access.indices();
  if (tensor->scope != Scope::Global || indices.size() < 2 || !tensor->strides.empty() ||
      !is_index_type(indices.back().dtype()) || mentions(indices.back(), rows.var) ||
      !mentions(indices[indices.size() - 2], rows.var) ||
      (all_constant(tensor->shape) && bytes_of(tensor) < kLeastTensorBytes))
    return 0;
  for (const auto& [atom, factor] : LinearForm::of(indices.back()).terms) {
    if (atom.same_as(block) && factor > 0 && factor <= kWidestStripBytes / bytes_of(tensor->dtype))
      return factor * bytes_of(tensor->dtype);
  }
  return 0;
}

}  // namespace

ColumnWalks find_column_walks(const Launch& launch) {
  ColumnWalks walks{launch};
  Stmts items = statements_of(launch.body);
  for (Stmt& item : items) {
    const auto* rows = item.as<For>();
    const int64_t trips = rows != nullptr ? constant_of(rows->extent).value_or(0) : 0;
    if (trips < kFewestRows || trips % kRowsInAStep != 0 || !constant_of(rows->min)) continue;
    int64_t bytes = 0;
    for (const Access& access : accesses_of(rows->body))
      bytes = std::max(bytes, strip_bytes_of(access, *rows, launch.block_vars.front()));
    if (bytes == 0) continue;
    walks.strip_bytes = walks.strip_bytes == 0 ? bytes : std::min(walks.strip_bytes, bytes);
    const DType dtype = rows->var.dtype();
    const Stmt steps = loop(
        rows->var.name() + "_step", make_int(dtype, trips / kRowsInAStep), LoopKind::Serial, [&](const Expr& step) {
          walks.steps.insert(step.get());
          return loop(rows->var.name(), make_int(dtype, kRowsInAStep), LoopKind::Unrolled, [&](const Expr& row) {
            return substitute(rows->body, rows->var, rows->min + step * kRowsInAStep + row);
          });
        });
    item = with_default_span(steps, item.span());
  }
  walks.launch.body = seq(items);
  return walks;
}

}  // namespace tilec::cpu
