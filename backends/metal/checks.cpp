#include "backends/metal/checks.h"

#include <unordered_set>

#include "backends/common/soft_float64.h"
#include "src/analysis/accesses.h"
#include "src/analysis/uniformity.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"

namespace tilec::metal {
namespace {

void refuse_float64_math(const Object& node, Span line) {
  if (is_stmt(node.kind()) && node.span()) line = node.span();
  const Expr value = is_expr(node.kind()) ? Expr(node.get()) : Expr();
  if (value && computes_in_float64(value) && !has_soft_form(value)) {
    throw error(line, "Metal has no float64, and of the mathematical functions only T.abs is done in software")
        .help(fmt::format("cast the operands of T.{} to float32", value.as<Call>()->op->name));
  }
  if (node.as<BufferNode>() == nullptr)
    for_each_child(node, [&](const Object& child) { refuse_float64_math(child, line); });
}

/// Metal does not say which lane holds which element of a matrix, so a kernel may not ask.
void refuse_matrix_elements(const Stmt& body) {
  const std::vector<Access> accesses = accesses_of(body);
  const auto is_matrix = [](const Access& access) {
    return access.op != nullptr && access.op->dialect == "metal" && access.buffer->scope == Scope::Local;
  };
  std::unordered_set<const Node*> matrices;
  for (const Access& access : accesses) {
    if (is_matrix(access)) matrices.insert(access.storage());
  }
  for (const Access& access : accesses) {
    if (is_matrix(access) || !matrices.contains(access.storage())) continue;
    throw error(access.site.span() ? access.site.span() : access.buffer.span(),
                "'{}' holds SIMD-group matrices, whose elements cannot be named", access.buffer->name)
        .help("use T.make_filled_simdgroup_matrix, T.simdgroup_load and T.simdgroup_store");
  }
}

/// Finds a return that only some threads take, and then a barrier that the others may reach.
class ReturnChecker {
 public:
  explicit ReturnChecker(const Launch& launch) : uniformity_(launch) {}

  void visit(const Stmt& stmt, bool parted) {
    if (const auto* jump = stmt.as<Jump>(); jump != nullptr && jump->kind == JumpKind::Return && parted)
      early_return_ = stmt;
    const auto* applied = stmt.as<Evaluate>() != nullptr ? stmt.as<Evaluate>()->value.as<Call>() : nullptr;
    if (early_return_ && applied != nullptr && applied->op->effect == Effect::Barrier) {
      throw error(early_return_.span(), "on Metal every thread must reach a barrier, but some may return here")
          .note(stmt.span(), "the others wait here")
          .help("put the rest of their work under a condition instead");
    }
    for_each_child(stmt, [&](const Object& child) {
      parted = parted || (is_expr(child.kind()) && !uniformity_.is_uniform(child));
    });
    const auto visit_inside = [&] {
      for_each_child(stmt, [&](const Object& child) {
        if (is_stmt(child.kind())) visit(Stmt(child.get()), parted);
      });
    };
    const bool had_return = static_cast<bool>(early_return_);
    visit_inside();
    const bool repeats = stmt.kind() == NodeKind::For || stmt.kind() == NodeKind::While;
    if (repeats && early_return_ && !had_return) visit_inside();
  }

 private:
  Uniformity uniformity_;
  Stmt early_return_;
};

Pass checking_launches(Pass pass, void (*check)(const Launch&, const Span&)) {
  pass.run = [check](const Module& module, PassContext& /*context*/) {
    for (const auto& [name, func] : module->functions)
      for_each<Launch>(func->body, [&](const Launch& launch, const Object& node) { check(launch, node.span()); });
    return module;
  };
  return pass;
}

}  // namespace

Pass check_metal_types() {
  return checking_launches({.name = "CheckMetalTypes",
                            .summary = "refuses mathematical functions of float64, and elements of SIMD-group matrices",
                            .needs = {Form::Tile}},
                           [](const Launch& launch, const Span& span) {
                             refuse_float64_math(launch.body, span);
                             refuse_matrix_elements(launch.body);
                           });
}

Pass check_early_returns() {
  return checking_launches(
      {.name = "CheckEarlyReturns", .summary = "refuses a barrier that some threads return before"},
      [](const Launch& launch, const Span& /*span*/) { ReturnChecker(launch).visit(launch.body, false); });
}

}  // namespace tilec::metal
