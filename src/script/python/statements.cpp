#include "src/script/kernel/trace.h"
#include "src/script/python/unseen.h"

namespace tilec::script {
namespace {

using ast::ExprKind;
using ast::StmtKind;

Flow run_if(Evaluator& ev, const ast::Stmt& stmt, size_t first_arm) {
  for (size_t i = first_arm; i < stmt.arms.size(); ++i) {
    const ast::Arm& arm = stmt.arms[i];
    const Value condition = ev.eval_condition(*arm.value);
    ev.place = arm.place;
    if (const Expr test = run_time_expr(condition); test && ev.frame->is_traced) {
      trace_branch(ev, test, [&] { return ev.exec(arm.body); }, [&] { return run_if(ev, stmt, i + 1); });
      return Flow::Next;
    }
    if (ev.truth(condition)) return ev.exec(arm.body);
  }
  return ev.exec(stmt.otherwise);
}

Flow run_loop(Evaluator& ev, const ast::Stmt& stmt) {
  const bool is_for = stmt.kind == StmtKind::For;
  if (ev.frame->is_traced && !is_for) {
    trace_while(ev, stmt);
    return Flow::Next;
  }
  const Value source = is_for ? ev.eval(*stmt.value) : Value();
  if (ev.frame->is_traced && trace_for(ev, stmt, source)) return Flow::Next;
  const Value items = is_for ? ev.temporaries.emplace_back(ev.iterate(source)) : Value();
  const auto run_body = [&] {
    if (!ev.frame->is_traced) return ev.exec(stmt.body);
    const Override<std::optional<size_t>> inside(ev.trace->outside_written_out_loop, ev.trace->blocks.size());
    return ev.exec(stmt.body);
  };
  while (true) {
    ev.place = stmt.place;
    const std::optional<Value> item = is_for ? ev.next(items) : std::nullopt;
    if (is_for ? !item : !ev.truth(ev.eval(*stmt.value))) return ev.exec(stmt.otherwise);
    if (is_for) ev.assign(*stmt.target, *item);
    const Flow flow = run_body();
    if (flow == Flow::Break) return Flow::Next;
    if (flow == Flow::Return) return flow;
  }
}

/// A context manager of the host's acts at compile time. It is told of a failure, but cannot swallow it.
Flow run_in_foreign_context(Evaluator& ev, const Value& context, const ast::Expr* target, FunctionRef<Flow()> body) {
  const Value entered = ev.host->ask("enter", {context});
  Flow flow = Flow::Next;
  try {
    if (target != nullptr) ev.assign(*target, entered);
    flow = body();
  } catch (...) {
    ev.host->ask("leave", {context, true});
    throw;
  }
  ev.host->ask("leave", {context, false});
  return flow;
}

Flow run_with(Evaluator& ev, const ast::Stmt& stmt, size_t first_item) {
  if (first_item == stmt.arms.size()) return ev.exec(stmt.body);
  const ast::Arm& item = stmt.arms[first_item];
  const Value context = ev.eval(*item.value, item.target != nullptr ? item.target->text : "");
  ev.place = stmt.place;
  const auto rest = [&] { return run_with(ev, stmt, first_item + 1); };
  if (context.is<Foreign>()) return run_in_foreign_context(ev, context, item.target, rest);
  const auto* host = context.as<Unknown>();
  if (host == nullptr || ev.trace != nullptr) return trace_with(ev, context, item.target, rest);
  if (item.target != nullptr) ev.assign(*item.target, context);
  ev.operate_on(context);
  try {
    // An unknown context may swallow an exception, as a `try` would.
    const Override<int> guarded(ev.open_tries, ev.open_tries + (host->only_reads ? 0 : 1));
    const Flow flow = rest();
    ev.unseen->hand_over({}, context);
    return flow;
  } catch (const Raised&) {
    if (host->only_reads) throw;
    throw ev.wrong_type(context, "a context");
  }
}

bool has_star(const ast::Expr& expr) { return std::ranges::count(expr.items, ExprKind::Starred, &ast::Expr::kind) > 0; }

/// The value for `target`, whose names are passed on to the calls that make buffers.
Value eval_for(Evaluator& ev, const ast::Expr& target, const ast::Expr& value) {
  const bool pairs_up =
      target.kind == ExprKind::Tuple && value.kind == ExprKind::Tuple && target.items.size() == value.items.size();
  if (!pairs_up || has_star(value)) return ev.eval_or_skip(value, target.text);
  Values items;
  for (size_t i = 0; i < value.items.size(); ++i) items.push_back(eval_for(ev, *target.items[i], *value.items[i]));
  return ev.tuple(std::move(items));
}

void run_assignment(Evaluator& ev, const ast::Stmt& stmt) {
  const std::span targets = stmt.kind == StmtKind::Assign ? stmt.items.from(0) : std::span(&stmt.target, 1);
  Value value = eval_for(ev, *targets[0], *stmt.value);
  ev.place = stmt.place;
  if (targets.size() > 1 && ev.frame->is_traced) value = snapshot(ev, "value", value);
  for (const ast::Expr* target : targets) ev.assign(*target, value);
}

void note_field(Evaluator& ev, Class& type, std::string_view name, const ast::Expr& annotation) {
  const std::string_view kind = annotation.kind == ExprKind::String ? annotation.text : last_name(annotation);
  if (kind.find("ClassVar") != std::string_view::npos) return;
  // These make a dataclass's parameters differ from its fields, so it is refused by their name.
  const bool is_marker = kind.find("InitVar") != std::string_view::npos || kind == "KW_ONLY";
  ev.charge(std::ssize(type.annotated) / 16);
  if (std::ranges::count(type.annotated, name) == 0) type.annotated.emplace_back(is_marker ? "" : name);
}

void run_annotated(Evaluator& ev, const ast::Stmt& stmt) {
  const bool is_name = stmt.target->kind == ExprKind::Name;
  if (Class* type = ev.frame->defined_class; type != nullptr && is_name)
    note_field(ev, *type, stmt.target->text, *stmt.items[0]);
  if (stmt.value != nullptr) return run_assignment(ev, stmt);
  const Value* bound = is_name ? ev.own_value(stmt.target->text) : nullptr;
  if (bound == nullptr || !bound->is<Untyped>()) return;
  const Value annotation = ev.eval(*stmt.items[0]);
  ev.place = stmt.place;
  type_parameter(ev, std::string(stmt.target->text), annotation);
}

void run_augmented(Evaluator& ev, const ast::Stmt& stmt) {
  const ast::Expr& target = *stmt.target;
  const bool is_element = target.kind == ExprKind::Subscript;
  const bool is_attribute = target.kind == ExprKind::Attribute && !ev.frame->is_traced;
  const Value base = is_element || is_attribute ? ev.eval(*target.items[0]) : Value();
  const Value index = is_element ? ev.eval(*target.items[1]) : Value();
  ev.place = target.place;
  const Value old = is_element     ? ev.subscript(base, index)
                    : is_attribute ? ev.attribute(base, target.text)
                                   : ev.eval(target);
  const Value operand = ev.eval(*stmt.value);
  ev.place = stmt.place;
  const Value updated = ev.augmented(stmt.op, old, operand);
  if (is_element) return ev.set_subscript(base, index, updated);
  is_attribute ? ev.set_attribute(base, target.text, updated) : ev.assign(target, updated);
}

void run_delete(Evaluator& ev, const ast::Expr& target) {
  if (target.kind == ExprKind::Name) {
    if (ev.own_value(target.text) == nullptr)
      throw ev.fail("'{}' is not bound here, so it cannot be deleted", target.text);
    ev.bind(target.text, std::nullopt);
  } else if (target.kind == ExprKind::Subscript) {
    const Value base = ev.eval(*target.items[0]);
    if (!base.is<Sequence>() && base.type_name() != "dict") throw ev.wrong_type(base, "a list or a dict");
    ev.call_method(base, "pop", {ev.eval(*target.items[1])});
  } else if (target.kind == ExprKind::Attribute) {
    throw ev.fail("Tilec cannot delete an attribute");
  } else {
    for (const ast::Expr* item : target.items) run_delete(ev, *item);
  }
}

Flow run(Evaluator& ev, const ast::Stmt& stmt) {
  switch (stmt.kind) {
    case StmtKind::If: return run_if(ev, stmt, 0);
    case StmtKind::While:
    case StmtKind::For: return run_loop(ev, stmt);
    case StmtKind::With: return run_with(ev, stmt, 0);
    case StmtKind::Try: return run_try(ev, stmt);
    case StmtKind::Match: return run_match(ev, stmt);
    case StmtKind::Break:
    case StmtKind::Continue:
      if (ev.frame->is_traced) trace_jump(ev, stmt.kind == StmtKind::Break ? JumpKind::Break : JumpKind::Continue);
      return stmt.kind == StmtKind::Break ? Flow::Break : Flow::Continue;
    case StmtKind::Return:
      ev.frame->result = stmt.value != nullptr ? ev.eval_or_skip(*stmt.value) : Value();
      ev.place = stmt.place;
      return Flow::Return;
    case StmtKind::Expr:
      // In a kernel, what cannot be evaluated may have been meant to compute something.
      if (const Value value = ev.eval(*stmt.value); value.is<Unknown>() && ev.trace != nullptr)
        throw ev.wrong_type(value, "a statement");
      break;
    case StmtKind::Assign: run_assignment(ev, stmt); break;
    case StmtKind::Augmented: run_augmented(ev, stmt); break;
    case StmtKind::Annotated: run_annotated(ev, stmt); break;
    case StmtKind::Def:
    case StmtKind::Class: ev.define(stmt); break;
    case StmtKind::Raise: run_raise(ev, stmt);
    case StmtKind::Assert: run_assert(ev, stmt); break;
    case StmtKind::Delete: run_delete(ev, *stmt.items[0]); break;
    case StmtKind::Import:
    case StmtKind::From: ev.run_import(stmt); break;
    case StmtKind::Global:
    case StmtKind::Nonlocal:
      if (ev.frame->defined_class != nullptr) throw ev.fail("Tilec cannot evaluate this in the body of a class");
      break;
    case StmtKind::Pass: break;
  }
  return Flow::Next;
}

/// Whether the code after the statement may not run, or not at once.
bool may_leave(const ast::Stmt& stmt, bool counts_raise, bool in_loop) {
  if (stmt.kind == StmtKind::Def || stmt.kind == StmtKind::Class) return false;
  if (stmt.kind == StmtKind::Return || stmt.yields || (stmt.kind == StmtKind::Raise && counts_raise)) return true;
  if (stmt.kind == StmtKind::Break || stmt.kind == StmtKind::Continue) return !in_loop;
  const auto leaves = [&](const ast::Block& block, bool looping) {
    return std::ranges::any_of(block, [&](const ast::Stmt* inner) { return may_leave(*inner, counts_raise, looping); });
  };
  const bool is_loop = stmt.kind == StmtKind::For || stmt.kind == StmtKind::While;
  return leaves(stmt.body, in_loop || is_loop) || leaves(stmt.otherwise, in_loop) || leaves(stmt.finally, in_loop) ||
         std::ranges::any_of(stmt.arms, [&](const ast::Arm& arm) { return leaves(arm.body, in_loop); });
}

bool can_skip(const Evaluator& ev, const ast::Stmt& stmt) {
  const Frame& frame = *ev.frame;
  // Which fields a class has must be known.
  const bool is_simple = stmt.kind <= StmtKind::Annotated || stmt.kind == StmtKind::Def || stmt.kind == StmtKind::Class;
  return ev.may_skip() && !frame.module->is_library && (frame.defined_class == nullptr || is_simple) &&
         !may_leave(stmt, frame.parent != nullptr, false);
}

void unpack(Evaluator& ev, const ast::Expr& target, const Value& value) {
  const ast::Exprs& names = target.items;
  const bool is_unknown = value.is<Unknown>();
  Values items = is_unknown ? Values(names.size(), ev.operate_on(value)) : ev.items(value);
  const auto* star = std::ranges::find(names, ExprKind::Starred, &ast::Expr::kind);
  if (star != names.end() && items.size() + 1 >= names.size() && !is_unknown) {
    const auto first = items.begin() + (star - names.begin());
    const auto last = items.end() - (names.end() - star - 1);
    const Value rest = ev.list(Values(first, last));
    items.insert(items.erase(first, last), rest);
  }
  if (items.size() != names.size()) {
    const std::string message = fmt::format("cannot unpack {} values into {} names", items.size(), names.size());
    // Python would have left the rest of an iterator unread.
    if (value.is<Iterator>() && items.size() > names.size() + 1) throw ev.fail("{}", message);
    throw ev.raised("ValueError", message);
  }
  for (size_t i = 0; i < items.size() && ev.frame->is_traced; ++i) {
    items[i] = snapshot(ev, names[i]->text.empty() ? "value" : std::string(names[i]->text), items[i]);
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
  const size_t earlier_temporaries = temporaries.size();
  try {
    const Flow flow = run(*this, stmt);
    temporaries.resize(std::min(earlier_temporaries, temporaries.size()));
    return flow;
  } catch (Diagnostic& failure) {
    if (!failure.span()) failure.locate(here());
    if (typeid(failure) != typeid(Diagnostic)) throw;
    if (trace == nullptr && host == nullptr && holds_assert(stmt)) throw Unchecked(failure);
    if (!can_skip(*this, stmt)) throw;
    place = stmt.place;
    unseen->skip(stmt, poison_for(failure), earlier_temporaries);
    return Flow::Next;
  }
}

void Evaluator::assign(const ast::Expr& target, const Value& value) {
  const ast::Place statement = place;
  if (target.kind == ExprKind::Name)
    return frame->is_traced ? trace_assignment(*this, std::string(target.text), value) : bind(target.text, value);
  if (target.kind == ExprKind::Starred) return assign(*target.items[0], value);
  if (target.kind == ExprKind::Tuple || target.kind == ExprKind::List) return unpack(*this, target, value);
  // What is only stored into does not count as read.
  place = target.items[0]->place;
  const Value base = target.items[0]->kind == ExprKind::Name ? lookup(target.items[0]->text) : eval(*target.items[0]);
  const Value index = target.kind == ExprKind::Subscript ? eval(*target.items[1]) : Value();
  place = statement;
  if (target.kind == ExprKind::Subscript) return set_subscript(base, index, value);
  if (frame->is_traced) throw fail("a kernel cannot assign to an attribute");
  set_attribute(base, target.text, value);
}

}  // namespace tilec::script
