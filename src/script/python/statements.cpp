#include "src/script/kernel/trace.h"

namespace tilec::script {
namespace {

using ast::ExprKind;
using ast::StmtKind;

Flow run_if(Evaluator& ev, const ast::Stmt& stmt, size_t first_arm) {
  for (size_t i = first_arm; i < stmt.arms.size(); ++i) {
    const ast::Arm& arm = stmt.arms[i];
    const Value condition = ev.eval(*arm.value);
    ev.place = arm.place;
    if (const Expr test = run_time_expr(condition); test && ev.frame->is_traced) {
      ev.builder().if_else(
          test, [&] { end_block(ev, ev.exec(arm.body)); }, [&] { end_block(ev, run_if(ev, stmt, i + 1)); });
      return Flow::Next;
    }
    if (ev.truth(condition)) return ev.exec(arm.body);
  }
  return ev.exec(stmt.otherwise);
}

Flow run_loop(Evaluator& ev, const ast::Stmt& stmt) {
  const bool is_for = stmt.kind == StmtKind::For;
  if (ev.frame->is_traced) {
    if (!stmt.otherwise.empty()) throw ev.fail("a run-time loop cannot have an 'else'");
    is_for ? trace_for(ev, stmt) : trace_while(ev, stmt);
    return Flow::Next;
  }
  const Values items = is_for ? ev.items(ev.eval(*stmt.value)) : Values();
  for (size_t i = 0; is_for ? i < items.size() : ev.truth(ev.eval(*stmt.value)); ++i) {
    if (is_for) ev.assign(*stmt.target, items[i]);
    const Flow flow = ev.exec(stmt.body);
    if (flow == Flow::Break) return Flow::Next;
    if (flow == Flow::Return) return flow;
  }
  return ev.exec(stmt.otherwise);
}

std::pair<int, size_t> progress_of(const Trace* trace) {
  if (trace == nullptr) return {};
  return {trace->builder.current_block(), trace->builder.pending().size()};
}

Flow run_guarded(Evaluator& ev, const ast::Stmt& stmt) {
  const auto progress = progress_of(ev.trace);
  Flow flow = Flow::Next;
  try {
    const Override<int> guarded(ev.frame->open_tries, ev.frame->open_tries + (stmt.arms.empty() ? 0 : 1));
    flow = ev.exec(stmt.body);
  } catch (const Diagnostic& failure) {
    // Half a kernel cannot be taken back.
    if (progress_of(ev.trace) != progress) throw;
    ev.charge(100);
    const auto* raised = dynamic_cast<const Raised*>(&failure);
    for (const ast::Arm& arm : stmt.arms) {
      if (raised != nullptr && arm.value != nullptr && !ev.is_instance(raised->exception, ev.eval(*arm.value)))
        continue;
      if (!arm.name.empty()) ev.bind(arm.name, raised != nullptr ? raised->exception : ev.text(failure.message()));
      ev.handled = std::current_exception();
      return ev.exec(arm.body);
    }
    throw;
  }
  return flow == Flow::Next ? ev.exec(stmt.otherwise) : flow;
}

Flow run_try(Evaluator& ev, const ast::Stmt& stmt) {
  Flow flow = Flow::Next;
  try {
    flow = run_guarded(ev, stmt);
  } catch (const Diagnostic&) {
    if (const Flow last = ev.exec(stmt.finally); last != Flow::Next) return last;
    throw;
  }
  const Flow last = ev.exec(stmt.finally);
  return last != Flow::Next ? last : flow;
}

bool has_star(const ast::Expr& expr) { return std::ranges::count(expr.items, ExprKind::Starred, &ast::Expr::kind) > 0; }

bool matches(Evaluator& ev, const ast::Expr* pattern, const Value& subject) {
  const auto matches_subject = [&](const ast::Expr* option) { return matches(ev, option, subject); };
  const auto matches_item = [&](const ast::Expr* item, const Value& value) { return matches(ev, item, value); };
  switch (pattern->kind) {
    case ExprKind::Named:
    case ExprKind::Name:
      if (!std::ranges::all_of(pattern->items, matches_subject)) return false;
      if (pattern->text != "_") ev.bind(pattern->text, subject);
      return true;
    case ExprKind::Binary: return std::ranges::any_of(pattern->items, matches_subject);
    case ExprKind::Tuple:
    case ExprKind::List:
      if (has_star(*pattern)) break;
      return subject.is<Sequence>() && std::ranges::equal(pattern->items, ev.items(subject), matches_item);
    case ExprKind::Call:
      if (pattern->items.size() > 1) break;
      return ev.is_instance(subject, ev.eval(*pattern->items[0]));
    case ExprKind::Dict: break;
    default: return ev.truth(ev.compare(ast::Operator::Eq, subject, ev.eval(*pattern)));
  }
  throw error(ev.span_of(pattern->place), "this kind of pattern cannot be matched at compile time");
}

Flow run_match(Evaluator& ev, const ast::Stmt& stmt) {
  const Value subject = ev.eval(*stmt.value);
  for (const ast::Arm& arm : stmt.arms) {
    if (matches(ev, arm.target, subject) && (arm.value == nullptr || ev.truth(ev.eval(*arm.value))))
      return ev.exec(arm.body);
  }
  return Flow::Next;
}

/// The value for `target`, whose names are passed on to the calls that make buffers.
Value eval_for(Evaluator& ev, const ast::Expr& target, const ast::Expr& value) {
  const bool pairs_up =
      target.kind == ExprKind::Tuple && value.kind == ExprKind::Tuple && target.items.size() == value.items.size();
  if (!pairs_up || has_star(value)) return ev.eval(value, target.text);
  Values items;
  for (size_t i = 0; i < value.items.size(); ++i) items.push_back(eval_for(ev, *target.items[i], *value.items[i]));
  return ev.tuple(std::move(items));
}

void run_assignment(Evaluator& ev, const ast::Stmt& stmt) {
  const std::vector<const ast::Expr*> targets = stmt.kind == StmtKind::Assign ? stmt.items : std::vector{stmt.target};
  Value value = eval_for(ev, *targets[0], *stmt.value);
  ev.place = stmt.place;
  if (targets.size() > 1 && ev.frame->is_traced) value = snapshot(ev, "value", value);
  for (const ast::Expr* target : targets) ev.assign(*target, value);
}

void run_annotated(Evaluator& ev, const ast::Stmt& stmt) {
  const bool is_name = stmt.target->kind == ExprKind::Name;
  if (Class* type = ev.frame->defined_class; type != nullptr && is_name && last_name(*stmt.items[0]) != "ClassVar") {
    if (std::ranges::count(type->fields, stmt.target->text) == 0) type->fields.push_back(stmt.target->text);
  }
  if (stmt.value != nullptr) return run_assignment(ev, stmt);
  const Binding* binding = is_name ? ev.own_binding(stmt.target->text) : nullptr;
  if (binding == nullptr || !binding->value.is<Untyped>()) return;
  const Value annotation = ev.eval(*stmt.items[0]);
  ev.place = stmt.place;
  type_parameter(ev, stmt.target->text, annotation);
}

void run_augmented(Evaluator& ev, const ast::Stmt& stmt) {
  const ast::Expr& target = *stmt.target;
  const bool is_element = target.kind == ExprKind::Subscript;
  const Value base = is_element ? ev.eval(*target.items[0]) : Value();
  const Value index = is_element ? ev.eval(*target.items[1]) : Value();
  ev.place = target.place;
  const Value old = is_element ? ev.subscript(base, index) : ev.eval(target);
  const Value operand = ev.eval(*stmt.value);
  ev.place = stmt.place;
  const bool extends = stmt.op == ast::Operator::Add && old.type_name() == "list";
  if (extends || (stmt.op == ast::Operator::BitOr && old.is<Table>())) {
    ev.call_method(old, extends ? "extend" : "update", {operand});
    return;
  }
  const Value updated = ev.binary(stmt.op, old, operand);
  is_element ? ev.set_subscript(base, index, updated) : ev.assign(target, updated);
}

void run_assert(Evaluator& ev, const ast::Stmt& stmt) {
  const Value condition = ev.eval(*stmt.value);
  const Expr test = run_time_expr(condition);
  // What is asserted of host objects cannot be checked, and a size outside a kernel is not known yet.
  if (condition.is<Unknown>() || (test ? ev.trace == nullptr : ev.truth(condition))) return;
  const std::string message = stmt.items.empty() ? "" : ev.str(ev.eval(*stmt.items[0]));
  ev.place = stmt.place;
  if (test) return ev.builder().check(test, message);
  throw ev.raised("AssertionError", message.empty() ? "assertion failed" : "assertion failed: " + message);
}

[[noreturn]] void run_raise(Evaluator& ev, const ast::Stmt& stmt) {
  if (stmt.value == nullptr && ev.handled) std::rethrow_exception(ev.handled);
  Value exception = stmt.value != nullptr ? ev.eval(*stmt.value) : Value();
  ev.place = stmt.place;
  if (!exception.is<Instance>()) exception = ev.call(exception);
  throw Raised(ev.fail("{}: {}", exception.type_name(), ev.str(exception)), exception);
}

void run_delete(Evaluator& ev, const ast::Expr& target) {
  if (target.kind == ExprKind::Name) {
    ev.frame->names.erase(target.text);
  } else if (target.kind == ExprKind::Subscript) {
    ev.call_method(ev.eval(*target.items[0]), "pop", {ev.eval(*target.items[1])});
  } else if (target.kind != ExprKind::Attribute) {
    for (const ast::Expr* item : target.items) run_delete(ev, *item);
  }
}

void declare_outer(Evaluator& ev, const ast::Stmt& stmt) {
  for (const ast::Alias& alias : stmt.aliases) {
    Frame* owner = stmt.kind == StmtKind::Nonlocal ? ev.frame->parent : nullptr;
    while (owner != nullptr && !owner->names.contains(alias.name)) owner = owner->parent;
    if (stmt.kind == StmtKind::Nonlocal && owner == nullptr)
      throw ev.fail("no enclosing function binds '{}'", alias.name);
    if (!ev.frame->is_top_level) ev.frame->outer_names[alias.name] = owner;
  }
}

Flow run(Evaluator& ev, const ast::Stmt& stmt) {
  switch (stmt.kind) {
    case StmtKind::If: return run_if(ev, stmt, 0);
    case StmtKind::While:
    case StmtKind::For: return run_loop(ev, stmt);
    case StmtKind::With: return trace_with(ev, stmt);
    case StmtKind::Try: return run_try(ev, stmt);
    case StmtKind::Match: return run_match(ev, stmt);
    case StmtKind::Break:
    case StmtKind::Continue:
      if (ev.frame->is_traced) ev.builder().jump(stmt.kind == StmtKind::Break ? JumpKind::Break : JumpKind::Continue);
      return stmt.kind == StmtKind::Break ? Flow::Break : Flow::Continue;
    case StmtKind::Return:
      ev.frame->result = stmt.value != nullptr ? ev.eval(*stmt.value) : Value();
      ev.place = stmt.place;
      return Flow::Return;
    case StmtKind::Expr:
      // In a kernel, a call that cannot be made may have been meant to compute something.
      if (const Value value = ev.eval(*stmt.value); value.is<Unknown>() && ev.trace != nullptr)
        throw ev.wrong_type(value, "a statement");
      break;
    case StmtKind::Assign: run_assignment(ev, stmt); break;
    case StmtKind::Augmented: run_augmented(ev, stmt); break;
    case StmtKind::Annotated: run_annotated(ev, stmt); break;
    case StmtKind::Def: ev.bind(stmt.name, ev.decorate(stmt, ev.make_function(*stmt.function))); break;
    case StmtKind::Class: ev.bind(stmt.name, ev.decorate(stmt, ev.make_class(stmt))); break;
    case StmtKind::Raise: run_raise(ev, stmt);
    case StmtKind::Assert: run_assert(ev, stmt); break;
    case StmtKind::Delete: run_delete(ev, *stmt.items[0]); break;
    case StmtKind::Import:
    case StmtKind::From: ev.run_import(stmt); break;
    case StmtKind::Global:
    case StmtKind::Nonlocal: declare_outer(ev, stmt); break;
    case StmtKind::Pass: break;
  }
  return Flow::Next;
}

void unpack(Evaluator& ev, const ast::Expr& target, const Value& value) {
  const std::vector<const ast::Expr*>& names = target.items;
  Values items = value.is<Unknown>() ? Values(names.size(), value) : ev.items(value);
  const auto star = std::ranges::find(names, ExprKind::Starred, &ast::Expr::kind);
  if (star != names.end() && items.size() + 1 >= names.size()) {
    const auto first = items.begin() + (star - names.begin());
    const auto last = items.end() - (names.end() - star - 1);
    const Value rest = ev.list(Values(first, last));
    items.insert(items.erase(first, last), rest);
  }
  if (items.size() != names.size()) throw ev.fail("cannot unpack {} values into {} names", items.size(), names.size());
  for (size_t i = 0; i < items.size() && ev.frame->is_traced; ++i) {
    items[i] = snapshot(ev, names[i]->text.empty() ? "value" : names[i]->text, items[i]);
  }
  for (size_t i = 0; i < items.size(); ++i) ev.assign(*names[i], items[i]);
}

}  // namespace

Flow Evaluator::exec(const ast::Block& block) {
  for (const ast::Stmt* stmt : block) {
    if (const Flow flow = exec(*stmt); flow != Flow::Next) return flow;
  }
  return Flow::Next;
}

Flow Evaluator::exec(const ast::Stmt& stmt) {
  place = stmt.place;
  const auto level = deeper();
  try {
    return run(*this, stmt);
  } catch (Diagnostic& failure) {
    if (!failure.span()) failure.locate(here());
    throw;
  }
}

void Evaluator::assign(const ast::Expr& target, const Value& value) {
  const ast::Place statement = place;
  if (target.kind == ExprKind::Name)
    return frame->is_traced ? trace_assignment(*this, target.text, value) : bind(target.text, value);
  if (target.kind == ExprKind::Starred) return assign(*target.items[0], value);
  if (target.kind == ExprKind::Tuple || target.kind == ExprKind::List) return unpack(*this, target, value);
  const Value base = eval(*target.items[0]);
  const Value index = target.kind == ExprKind::Subscript ? eval(*target.items[1]) : Value();
  place = statement;
  if (target.kind == ExprKind::Subscript) return set_subscript(base, index, value);
  if (frame->is_traced) throw fail("a kernel cannot assign to an attribute");
  set_attribute(base, target.text, value);
}

Binding* Evaluator::own_binding(const std::string& name) {
  const auto outer = frame->outer_names.find(name);
  Frame* owner = outer != frame->outer_names.end() ? outer->second : frame;
  return owner != nullptr && owner->names.contains(name) ? &owner->names[name] : nullptr;
}

void Evaluator::bind(const std::string& name, const Value& value) {
  const auto outer = frame->outer_names.find(name);
  Frame* owner = outer != frame->outer_names.end() ? outer->second : frame;
  if (owner == nullptr) return set_named(frame->module->assigned, name, value);
  owner->names[name] = {value};
  if (owner->defined_class != nullptr) set_named(owner->defined_class->members, name, value);
}

}  // namespace tilec::script
