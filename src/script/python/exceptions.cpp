// The built-in exceptions, and `try`, `raise` and `assert`.

#include "src/script/kernel/trace.h"
#include "src/script/python/unseen.h"

namespace tilec::script {
namespace {

/// Each with its base.
constexpr std::pair<std::string_view, std::string_view> kExceptions[] = {
    {"BaseException", ""},
    {"ArithmeticError", "Exception"},
    {"AssertionError", "Exception"},
    {"AttributeError", "Exception"},
    {"DeprecationWarning", "Warning"},
    {"Exception", "BaseException"},
    {"FileNotFoundError", "OSError"},
    {"ImportError", "Exception"},
    {"IndexError", "LookupError"},
    {"KeyError", "LookupError"},
    {"KeyboardInterrupt", "BaseException"},
    {"LookupError", "Exception"},
    {"ModuleNotFoundError", "ImportError"},
    {"NameError", "Exception"},
    {"NotImplementedError", "RuntimeError"},
    {"OSError", "Exception"},
    {"OverflowError", "ArithmeticError"},
    {"RuntimeError", "Exception"},
    {"StopIteration", "Exception"},
    {"SystemExit", "BaseException"},
    {"TypeError", "Exception"},
    {"UnboundLocalError", "NameError"},
    {"UserWarning", "Warning"},
    {"ValueError", "Exception"},
    {"Warning", "Exception"},
    {"ZeroDivisionError", "ArithmeticError"},
};

bool is_exception_class(const Value& value) {
  return value.is<Class>() && value.as<Class>()->family == Class::Family::Exception;
}

std::pair<int, size_t> progress_of(const Trace* trace) {
  if (trace == nullptr) return {};
  return {trace->builder.current_block(), trace->builder.pending().size()};
}

bool catches(Evaluator& ev, const ast::Arm& arm, const Raised& raised) {
  if (arm.value == nullptr) return true;
  const Value types = ev.eval(*arm.value);
  for (const Value& type : types.type_name() == "tuple" ? ev.items(types) : Values{types}) {
    if (!is_exception_class(type) && !type.is<Foreign>()) throw ev.wrong_type(type, "a class of exceptions");
  }
  return ev.is_instance(raised.exception, types);
}

Flow run_handler(Evaluator& ev, const ast::Arm& arm, const Raised& raised) {
  const Override<std::exception_ptr> handling(ev.handled, std::current_exception());
  if (arm.name.empty()) return ev.exec(arm.body);
  ev.bind(arm.name, raised.exception);
  try {
    const Flow flow = ev.exec(arm.body);
    ev.bind(arm.name, std::nullopt);
    return flow;
  } catch (const Raised&) {
    ev.bind(arm.name, std::nullopt);
    throw;
  }
}

Flow run_guarded(Evaluator& ev, const ast::Stmt& stmt) {
  const auto progress = progress_of(ev.trace);
  Flow flow = Flow::Next;
  try {
    const Override<int> guarded(ev.open_tries, ev.open_tries + (stmt.arms.empty() ? 0 : 1));
    flow = ev.exec(stmt.body);
  } catch (const Raised& raised) {
    // Half a kernel cannot be taken back.
    if (progress_of(ev.trace) != progress) throw Diagnostic(raised);
    ev.charge(100);
    for (const ast::Arm& arm : stmt.arms) {
      if (catches(ev, arm, raised)) return run_handler(ev, arm, raised);
    }
    throw;
  } catch (const Unchecked& unchecked) {
    if (stmt.arms.empty()) throw;
    throw Diagnostic(unchecked);
  }
  return flow == Flow::Next ? ev.exec(stmt.otherwise) : flow;
}

}  // namespace

Class* exception_class(Evaluator& evaluator, std::string_view name) {
  const auto* entry = std::ranges::find(kExceptions, name, &std::pair<std::string_view, std::string_view>::first);
  if (entry == std::end(kExceptions)) return nullptr;
  const auto make = [&] {
    Class* type = evaluator.new_class(name, Class::Family::Exception);
    if (const Class* base = exception_class(evaluator, entry->second))
      type->order.insert(type->order.end(), base->order.begin(), base->order.end());
    return type;
  };
  return evaluator.interned(std::string(name), make).as<Class>();
}

Raised Evaluator::raised(std::string_view type, std::string message) {
  auto* exception = make<Instance>();
  exception->type = exception_class(*this, type);
  exception->members = {{"args", unknown(fail("Tilec does not know the words of Python's own {}", type))}};
  return {Diagnostic(here(), std::move(message)), exception};
}

Flow run_try(Evaluator& ev, const ast::Stmt& stmt) {
  // A `finally` that leaves its function drops an exception, as a handler would.
  bool may_swallow = false;
  walk_statements(stmt.finally, [&](const ast::Stmt& inner) {
    may_swallow = may_swallow || inner.kind == ast::StmtKind::Return || inner.kind >= ast::StmtKind::Break;
    return inner.function == nullptr;
  });
  Flow flow = Flow::Next;
  try {
    const Override<int> guarded(ev.open_tries, ev.open_tries + (may_swallow ? 1 : 0));
    flow = run_guarded(ev, stmt);
  } catch (const Raised&) {
    const Override<std::exception_ptr> handling(ev.handled, std::current_exception());
    if (const Flow last = ev.exec(stmt.finally); last != Flow::Next) return last;
    throw;
  }
  const Flow last = ev.exec(stmt.finally);
  return last != Flow::Next ? last : flow;
}

void run_raise(Evaluator& ev, const ast::Stmt& stmt) {
  if (stmt.value == nullptr && ev.handled) std::rethrow_exception(ev.handled);
  Value exception = stmt.value != nullptr ? ev.eval(*stmt.value) : Value();
  for (const ast::Expr* cause : stmt.items) ev.eval_or_skip(*cause);
  ev.place = stmt.place;
  if (exception.is<Foreign>()) ev.host->ask("throw", {exception});
  if (is_exception_class(exception)) exception = ev.call(exception);
  const auto* instance = exception.as<Instance>();
  if (instance == nullptr || !is_exception_class(instance->type)) throw ev.wrong_type(exception, "an exception");
  const Value args = ev.attribute(exception, "args");
  const bool has_one = args.is<Sequence>() && args.as<Sequence>()->items.size() == 1;
  const std::string message = shown(ev, has_one ? args.as<Sequence>()->items[0] : args);
  throw Raised(ev.fail("{}{}", exception.type_name(), message == "()" ? "" : ": " + message), exception);
}

bool holds_assert(const ast::Stmt& stmt) {
  bool found = false;
  walk_statements(stmt, [&](const ast::Stmt& inner) {
    found = found || inner.kind == ast::StmtKind::Assert;
    return inner.function == nullptr;
  });
  return found;
}

void run_assert(Evaluator& ev, const ast::Stmt& stmt) {
  Value condition;
  try {
    condition = ev.eval_condition(*stmt.value);
    ev.place = stmt.place;
    if (run_time_expr(condition) && ev.trace == nullptr) {
      throw ev.fail("this asserts something of a run-time value, outside any kernel")
          .help("move it into the kernel, where it is checked as that runs");
    }
    if (!run_time_expr(condition) && ev.truth(condition)) return;
  } catch (Diagnostic& failure) {
    if (typeid(failure) != typeid(Diagnostic) || ev.trace != nullptr) throw;
    failure.locate(ev.here());
    ev.place = stmt.place;
    ev.unseen->doubt_variables_of(stmt, ev.poison_for(failure));
    throw Unchecked(failure.note(ev.here(), "an assertion that cannot be evaluated does not count as passed"));
  }
  const Values given = stmt.items.empty() ? Values() : Values{ev.eval_or_skip(*stmt.items[0])};
  const std::string message = given.empty() ? "" : shown(ev, given[0]);
  ev.place = stmt.place;
  if (const Expr test = run_time_expr(condition)) return ev.builder().check(test, message);
  throw Raised(ev.fail("assertion failed{}", message.empty() ? "" : ": " + message),
               ev.call(exception_class(ev, "AssertionError"), given));
}

}  // namespace tilec::script
