// Running the top level of a module.

#include <filesystem>

#include "src/script/kernel/trace.h"
#include "src/script/python/unseen.h"
#include "src/script/syntax/parser.h"

namespace tilec::script {
namespace {

namespace fs = std::filesystem;
using ast::StmtKind;

/// All top-level statements together may take this many times the steps of one.
constexpr int64_t kStatementsAtTheLimit = 3;

bool is_exit(Evaluator& ev, const Raised& raised) {
  return ev.is_instance(raised.exception, exception_class(ev, "SystemExit"));
}

}  // namespace

ScriptModule& Evaluator::open_module(std::unique_ptr<ast::Tree> tree, std::string name) {
  auto* module = make<ScriptModule>();
  const fs::path path = tree->file->path();
  if (!path.empty()) steps_each_ += kStepsPerByte * std::ssize(tree->file->text());
  module->tree = std::move(tree);
  module->name = std::move(name);
  module->folder = path.has_parent_path() ? path.parent_path().string() : ".";
  module->is_package = path.filename() == "__init__.py";
  module->frame = make<Frame>();
  module->frame->module = module;
  store(*module->frame, "__name__", text(module->name));
  if (path.empty()) return *module;
  const std::string whole_path = fs::absolute(path).lexically_normal();
  store(*module->frame, "__file__", text(whole_path));
  modules_[whole_path] = module;
  return *module;
}

/// False if the statement ends the module, or may: `stop` then says why.
bool Evaluator::run_top_level(const ast::Stmt& stmt, Value& stop) {
  const size_t earlier_temporaries = temporaries.size();
  const int64_t allowed = steps_each_;
  const Override<int64_t> own_steps(steps_left_, allowed);
  const auto settle = [&] {
    steps_of_statements_ += allowed - std::exchange(steps_left_, allowed);
    if (steps_of_statements_ > kStatementsAtTheLimit * steps_each_) exceed_steps();
  };
  std::optional<Diagnostic> failure;
  bool goes_on = true;
  try {
    exec(stmt);
  } catch (const Raised& raised) {
    if (!is_exit(*this, raised)) throw;
    failure = raised;
    goes_on = false;
  } catch (const Unchecked& unchecked) {
    failure = unchecked;
    goes_on = false;
  } catch (const Diagnostic& other) {
    failure = other;
  } catch (const LimitExceeded& limit) {
    failure = limit.reason;
    steps_left_ = std::min(steps_left_, allowed / 2);
  }
  settle();
  if (!failure) return true;
  place = stmt.place;
  stop = poison_for(*failure);
  unseen->skip(stmt, stop, earlier_temporaries);
  if (!goes_on) unseen->doubt_variables_of(stmt, stop);
  settle();
  return goes_on;
}

void Evaluator::run_module(ScriptModule& module) {
  const auto level = deeper();
  const Entered entered(*this, module.frame);
  const Override<Trace*> untraced(trace, nullptr);
  const Override<int> unguarded(open_tries, 0);
  const Override<bool> running(module.is_running, true);
  if (module.is_library) {
    exec(module.tree->body);
    return;
  }
  module.frame->names.reserve(module.tree->body.size());
  Value stop;
  bool goes_on = true;
  for (const ast::Stmt* stmt : module.tree->body) {
    if (goes_on) {
      goes_on = run_top_level(*stmt, stop);
    } else {
      unseen->skip(*stmt, stop, temporaries.size());
    }
  }
}

void Evaluator::run_main(ScriptModule& module) {
  search_path_ = first_search_path(module.folder);
  run_module(module);
  steps_left_ = steps_each_;
}

ScriptModule& Evaluator::generated_module(const std::string& source, const NamedValues& names) {
  charge(std::ssize(source) / 4);
  ScriptModule& module = open_module(parse_python(std::make_shared<SourceFile>("", source)), "");
  module.is_library = true;
  for (const auto& [name, value] : names) store(*module.frame, name, value);
  run_module(module);
  return module;
}

ScriptModule& Evaluator::library_module(const std::string& name, const std::string& source) {
  ScriptModule& module = *interned("library " + name, [&] { return &generated_module(source, {}); }).as<ScriptModule>();
  module.name = name;
  return module;
}

Value Evaluator::eval_text(const std::string& source, const std::string& label) {
  auto* holder = make<ScriptModule>();
  try {
    holder->tree = parse_python(std::make_shared<SourceFile>(label, source));
  } catch (const Diagnostic& failure) {
    return unknown(failure);
  }
  const ast::Block& body = holder->tree->body;
  if (body.size() != 1 || body[0]->kind != StmtKind::Expr)
    return unknown(error(holder->tree->span({1, 1, 1}), "expected one expression"));
  const Entered entered(*this, child_frame(frame));
  frame->text = holder->tree.get();
  return eval_or_unknown(*body[0]->value);
}

std::optional<Value> Evaluator::global(ScriptModule& module, std::string_view name) {
  const Binding* binding = module.frame->find(name);
  if (binding != nullptr && binding->value) return binding->value;
  return module.star_sources.empty() || builtin_name(*this, name) ? std::nullopt : unbound_name(module, name);
}

}  // namespace tilec::script
