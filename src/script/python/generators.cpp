// Comprehensions and generator functions, which stop at each item and go on when the next is asked for.

#include "src/script/python/evaluator.h"

namespace tilec::script {
namespace {

using ast::ExprKind;
using ast::StmtKind;

Iterator& iterator_in(Evaluator& ev, Frame* frame) {
  Iterator& made = *ev.iterator({}, nullptr).as<Iterator>();
  made.frame = frame;
  return made;
}

/// The sources of the iterator are those of the clauses that are open.
std::optional<Value> next_element(Evaluator& ev, Iterator& state) {
  const ast::Expr& expr = *state.expression;
  const Evaluator::Entered entered(ev, state.frame);
  for (Values& open = state.sources; !open.empty();) {
    const ast::Clause& clause = expr.clauses[open.size() - 1];
    ev.place = clause.iterable->place;
    const std::optional<Value> item = ev.next(open.back());
    if (!item) {
      open.pop_back();
      continue;
    }
    ev.assign(*clause.target, *item);
    const auto holds = [&](const ast::Expr* condition) { return ev.truth(ev.eval(*condition)); };
    if (!std::ranges::all_of(clause.conditions, holds)) continue;
    if (open.size() < expr.clauses.size()) {
      open.push_back(ev.iterate(ev.eval(*expr.clauses[open.size()].iterable)));
      continue;
    }
    const ast::Expr& element = *expr.items[0];
    if (element.kind != ExprKind::Pair) return ev.eval_or_skip(element);
    const Value key = ev.eval(*element.items[0]);
    return ev.tuple({key, ev.eval_or_skip(*element.items[1])});
  }
  return std::nullopt;
}

/// Runs a function whose `yield`s are statements under `if`, `for` and `while` alone, by keeping its place in each
/// block.
class Generator {
 public:
  explicit Generator(Iterator& state) : state_(&state) { enter(state.frame->function->code->body); }

  std::optional<Value> operator()(Evaluator& ev) {
    const Evaluator::Entered entered(ev, state_->frame);
    while (!blocks_.empty()) {
      ev.charge(1);
      Block& block = blocks_.back();
      const auto item = block.next < block.body.size() ? run(ev, *block.body[block.next++]) : end_block(ev);
      if (item) return item;
    }
    return std::nullopt;
  }

 private:
  struct Block {
    ast::Block body;
    size_t next = 0;
    const ast::Stmt* loop = nullptr;  ///< or a `yield from`
  };

  /// Each block has an entry in the iterator's sources, for what it loops over.
  void enter(const ast::Block& body, const ast::Stmt* loop = nullptr, const Value& items = {}) {
    blocks_.push_back({body, loop != nullptr ? body.size() : 0, loop});
    state_->sources.push_back(items);
  }

  void leave() {
    blocks_.pop_back();
    state_->sources.pop_back();
  }

  std::optional<Value> end_block(Evaluator& ev) {
    const ast::Stmt* loop = blocks_.back().loop;
    std::optional<Value> item;
    if (loop != nullptr) ev.place = loop->place;
    if (loop != nullptr && loop->kind != StmtKind::While) item = ev.next(state_->sources.back());
    if (loop == nullptr || (loop->kind == StmtKind::While ? !ev.truth(ev.eval(*loop->value)) : !item)) {
      leave();
      if (loop != nullptr) enter(loop->otherwise);
      return std::nullopt;
    }
    if (loop->kind == StmtKind::Expr) return item;
    if (loop->kind == StmtKind::For) ev.assign(*loop->target, *item);
    blocks_.back().next = 0;
    return std::nullopt;
  }

  void follow(Flow flow) {
    if (flow == Flow::Next) return;
    while (!blocks_.empty() && (flow == Flow::Return || blocks_.back().loop == nullptr)) leave();
    if (blocks_.empty()) return;
    if (flow == Flow::Break) return leave();
    blocks_.back().next = blocks_.back().body.size();
  }

  std::optional<Value> run(Evaluator& ev, const ast::Stmt& stmt) {
    ev.place = stmt.place;
    const ExprKind kind = stmt.kind == StmtKind::Expr ? stmt.value->kind : ExprKind::None;
    if (!stmt.yields) {
      follow(ev.exec(stmt));
    } else if (kind == ExprKind::Yield) {
      return stmt.value->items.empty() ? Value() : ev.eval(*stmt.value->items[0]);
    } else if (kind == ExprKind::YieldFrom || stmt.kind == StmtKind::For) {
      enter(stmt.body, &stmt, ev.iterate(ev.eval(stmt.kind == StmtKind::For ? *stmt.value : *stmt.value->items[0])));
    } else if (stmt.kind == StmtKind::While) {
      enter(stmt.body, &stmt);
    } else if (stmt.kind == StmtKind::If) {
      const auto* arm =
          std::ranges::find_if(stmt.arms, [&](const ast::Arm& one) { return ev.truth(ev.eval(*one.value)); });
      enter(arm != stmt.arms.end() ? arm->body : stmt.otherwise);
    } else {
      throw ev.fail(
          "Tilec evaluates 'yield' only as a statement of its own, under nothing but 'if', 'for' and 'while'");
    }
    return std::nullopt;
  }

  Iterator* state_;
  std::vector<Block> blocks_;
};

}  // namespace

Value comprehension(Evaluator& ev, const ast::Expr& expr) {
  const Value first = ev.iterate(ev.eval(*expr.clauses[0].iterable));
  Iterator& state = iterator_in(ev, ev.child_frame(ev.frame->defined_class != nullptr ? ev.frame->parent : ev.frame));
  for (const ast::Clause& clause : expr.clauses)
    for_each_target_name(*clause.target, [&](std::string_view name) { state.frame->entry(name); });
  state.sources = {first};
  state.expression = &expr;
  state.advance = [&state](Evaluator& running) { return next_element(running, state); };
  return &state;
}

Value generator(Evaluator& ev, Frame* callee) {
  if (callee->is_traced || callee->function->code->result != nullptr) throw ev.fail("this cannot be a generator");
  Iterator& state = iterator_in(ev, callee);
  state.advance = Generator(state);
  return &state;
}

}  // namespace tilec::script
