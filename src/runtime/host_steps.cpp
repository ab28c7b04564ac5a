#include "src/runtime/host_steps.h"

#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

bool starts_low_level_launch(const Stmt& stmt) {
  const auto* alloc = stmt.as<Alloc>();
  return stmt.as<LaunchThread>() != nullptr || (alloc != nullptr && alloc->buffer->scope != Scope::Global);
}

/// A size has no value if only absent tensors hold it. Code that needs it is refused, so nothing can rely on what is
/// assumed of such sizes alone. An assumption that ties one to a known size may mislead about that size.
bool may_assume(const Expr& condition, const HostValues& values) {
  if (const auto* both = condition.as<Binary>(); both != nullptr && both->op == BinaryOp::And)
    return may_assume(both->a, values) && may_assume(both->b, values);
  bool has_known = false;
  bool has_unknown = false;
  for_each<VarNode>(condition,
                    [&](const VarNode&, const Object& var) { (values.has(var) ? has_known : has_unknown) = true; });
  return has_unknown ? !has_known : values.evaluate(condition).bits != 0;
}

}  // namespace

void HostSteps::run(const Stmt& body) {
  const Stmts steps = statements_of(body);
  for (auto step = steps.begin(); step != steps.end(); ++step) {
    if (starts_low_level_launch(*step)) {
      launch(seq(Stmts(step, steps.end())));
      return;
    }
    run_one(*step);
  }
}

void HostSteps::run_one(const Stmt& stmt) {
  const auto holds = [&](const Expr& condition) { return values_.evaluate(condition).bits != 0; };
  if (const auto* let = stmt.as<Let>()) {
    values_.set(let->var, values_.evaluate(let->value));
  } else if (const auto* alloc = stmt.as<Alloc>()) {
    const Buffer& buffer = alloc->buffer;
    const size_t bytes = Tensor::span_bytes(buffer->dtype, values_.evaluate(buffer->shape), values_.strides_of(buffer));
    values_.set(buffer->data, {DType::Handle, allocate(buffer, bytes + buffer->byte_offset)});
  } else if (const auto* assume = stmt.as<Assume>()) {
    if (!may_assume(assume->condition, values_)) assumption_broken(stmt);
  } else if (const auto* check = stmt.as<Assert>()) {
    if (!holds(check->condition)) throw error(stmt.span(), "the arguments fail an assertion: {}", check->message);
  } else if (const auto* branch = stmt.as<If>()) {
    run(holds(branch->condition) ? branch->then_case : branch->else_case);
  } else if (const auto* loop = stmt.as<For>()) {
    const int64_t first = values_.evaluate(loop->min).as_int();
    for (int64_t n = 0, count = values_.evaluate(loop->extent).as_int(); n < count; ++n) {
      values_.set(loop->var, Scalar::from_int(loop->var.dtype(), first + n));
      run(loop->body);
    }
  } else if (stmt.as<Invoke>() != nullptr || stmt.as<Launch>() != nullptr) {
    launch(stmt);
  } else if (stmt.as<View>() == nullptr) {
    throw error(stmt.span(), "this statement cannot run outside T.Kernel");
  }
}

}  // namespace tilec
