#include "src/arith/linear_form.h"

#include <algorithm>

#include "tilec/ir/operators.h"

namespace tilec {
namespace {

int64_t wrapped(DType dtype, int64_t sum, int64_t a, int64_t b) {
  const uint64_t bits = static_cast<uint64_t>(sum) + static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
  return Scalar::from_int(dtype, static_cast<int64_t>(bits)).as_int();
}

bool same_exprs(const Exprs& a, const Exprs& b) { return std::ranges::equal(a, b, same_expr); }

void collect(const Expr& expr, int64_t factor, LinearForm& form) {
  const auto scaled = [&](int64_t by) { return wrapped(form.dtype, 0, factor, by); };
  const auto* operation = expr.as<Binary>();
  const auto* negation = expr.as<Unary>();
  if (const auto value = constant_of(expr)) {
    form.constant = wrapped(form.dtype, form.constant, factor, *value);
  } else if (negation != nullptr && negation->op == UnaryOp::Neg) {
    collect(negation->a, scaled(-1), form);
  } else if (operation != nullptr && (operation->op == BinaryOp::Add || operation->op == BinaryOp::Sub)) {
    collect(operation->a, factor, form);
    collect(operation->b, scaled(operation->op == BinaryOp::Add ? 1 : -1), form);
  } else if (operation != nullptr && operation->op == BinaryOp::Mul && constant_of(operation->b)) {
    collect(operation->a, scaled(*constant_of(operation->b)), form);
  } else if (operation != nullptr && operation->op == BinaryOp::Mul && constant_of(operation->a)) {
    collect(operation->b, scaled(*constant_of(operation->a)), form);
  } else {
    form.add(expr, factor);
  }
}

}  // namespace

bool same_expr(const Expr& a, const Expr& b) {
  if (a.same_as(b)) return true;
  if (a.kind() != b.kind() || a.dtype() != b.dtype()) return false;
  switch (a.kind()) {
    case NodeKind::IntImm:
    case NodeKind::FloatImm: return scalar_of(a) == scalar_of(b);
    case NodeKind::Cast: return same_expr(a.as<Cast>()->value, b.as<Cast>()->value);
    case NodeKind::Unary:
      return a.as<Unary>()->op == b.as<Unary>()->op && same_expr(a.as<Unary>()->a, b.as<Unary>()->a);
    case NodeKind::Binary: {
      const Binary& x = *a.as<Binary>();
      const Binary& y = *b.as<Binary>();
      return x.op == y.op && same_expr(x.b, y.b) && same_expr(x.a, y.a);
    }
    case NodeKind::Select: {
      const Select& x = *a.as<Select>();
      const Select& y = *b.as<Select>();
      return same_expr(x.condition, y.condition) && same_expr(x.true_value, y.true_value) &&
             same_expr(x.false_value, y.false_value);
    }
    case NodeKind::Load:
      return a.as<Load>()->buffer.same_as(b.as<Load>()->buffer) &&
             same_exprs(a.as<Load>()->indices, b.as<Load>()->indices);
    case NodeKind::Call:
      return a.as<Call>()->op == b.as<Call>()->op && same_exprs(a.as<Call>()->args, b.as<Call>()->args);
    default: return false;
  }
}

LinearForm LinearForm::of(const Expr& expr) {
  LinearForm form{.dtype = expr.dtype()};
  collect(expr, 1, form);
  return form;
}

void LinearForm::add(const Expr& atom, int64_t factor) {
  auto term = std::ranges::find_if(terms, [&](const Term& known) { return same_expr(known.atom, atom); });
  if (term == terms.end()) term = terms.insert(term, {atom, 0});
  term->factor = wrapped(dtype, term->factor, factor, 1);
  if (term->factor == 0) terms.erase(term);
}

void LinearForm::add(const LinearForm& other, int64_t factor) {
  constant = wrapped(dtype, constant, other.constant, factor);
  for (const Term& term : other.terms) add(term.atom, wrapped(dtype, 0, term.factor, factor));
}

Expr LinearForm::lone_atom() const {
  return constant == 0 && terms.size() == 1 && terms[0].factor == 1 ? terms[0].atom : Expr();
}

Expr LinearForm::to_expr() const {
  const auto negated = [&](int64_t value) { return make_int(dtype, wrapped(dtype, 0, value, -1)); };
  const bool constant_leads = terms.empty() || (constant > 0 && terms[0].factor < 0);
  Expr sum = constant_leads ? make_int(dtype, constant) : Expr();
  for (const Term& term : terms) {
    if (!sum) {
      sum = term.factor == -1 ? -term.atom : term.atom * make_int(dtype, term.factor);
    } else if (term.factor < 0) {
      sum = sum - term.atom * negated(term.factor);
    } else {
      sum = sum + term.atom * make_int(dtype, term.factor);
    }
  }
  if (constant_leads) return sum;
  return constant < 0 ? sum - negated(constant) : sum + make_int(dtype, constant);
}

}  // namespace tilec
