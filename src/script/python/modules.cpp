// Names, modules whose statements run on demand, and imports.

#include <filesystem>

#include "src/script/kernel/trace.h"
#include "src/script/syntax/parser.h"
#include "src/support/files.h"

namespace tilec::script {
namespace {

namespace fs = std::filesystem;
using ast::ExprKind;
using ast::StmtKind;

constexpr std::string_view kChangingMethods[] = {"append", "extend", "insert", "update", "setdefault",
                                                 "add",    "pop",    "sort",   "reverse"};
constexpr size_t kMostPackageLevels = 32;

fs::file_type type_of(const fs::path& path) {
  std::error_code ignored;
  return fs::status(path, ignored).type();
}
bool is_file(const fs::path& path) { return type_of(path) == fs::file_type::regular; }
fs::path parent_of(const fs::path& folder) { return (folder / "..").lexically_normal(); }

/// Finds the names that one top-level statement may bind or change.
class Indexer {
 public:
  Indexer(ScriptModule& module, size_t index) : module_(module), index_(index) {}

  bool visit(const ast::Stmt& stmt) const {
    if (stmt.kind == StmtKind::Def || stmt.kind == StmtKind::Class) {
      note(module_.binders, stmt.name);
      return false;
    }
    if (stmt.kind == StmtKind::Import || stmt.kind == StmtKind::From) {
      for (const ast::Alias& alias : stmt.aliases)
        note(module_.binders, alias.as.empty() ? alias.name.substr(0, alias.name.find('.')) : alias.as);
    }
    for (size_t i = 0; stmt.kind == StmtKind::Assign && i < stmt.items.size(); ++i) note_target(*stmt.items[i]);
    if (stmt.target != nullptr && stmt.value != nullptr) note_target(*stmt.target);
    const bool is_call = stmt.kind == StmtKind::Expr && stmt.value->kind == ExprKind::Call;
    if (is_call && std::ranges::count(kChangingMethods, last_name(*stmt.value)) > 0) note_change(*stmt.value->items[0]);
    return true;
  }

 private:
  void note(StatementIndex& table, const std::string& name) const {
    std::vector<size_t>& indices = table[name];
    if (indices.empty() || indices.back() != index_) indices.push_back(index_);
  }

  void note_change(const ast::Expr& expr) const {
    if (expr.kind == ExprKind::Name) note(module_.changers, expr.text);
    if (expr.kind == ExprKind::Attribute || expr.kind == ExprKind::Subscript) note_change(*expr.items[0]);
  }

  void note_target(const ast::Expr& target) const {
    if (target.kind == ExprKind::Name) return note(module_.binders, target.text);
    if (target.kind == ExprKind::Attribute || target.kind == ExprKind::Subscript) return note_change(target);
    for (const ast::Expr* item : target.items) note_target(*item);
  }

  ScriptModule& module_;
  size_t index_;
};

/// The statements under `name` that come before the module's present position.
std::vector<size_t> statements_for(const ScriptModule& module, const StatementIndex& table, std::string_view name) {
  const auto found = table.find(name);
  if (found == table.end()) return {};
  return {found->second.begin(), std::ranges::lower_bound(found->second, module.position)};
}

}  // namespace

ScriptModule* Evaluator::open_module(std::unique_ptr<ast::Tree> tree, std::string name) {
  auto* module = make<ScriptModule>();
  const fs::path path = tree->file->path();
  module->tree = std::move(tree);
  module->name = std::move(name);
  module->folder = path.has_parent_path() ? path.parent_path().string() : ".";
  module->is_package = path.filename() == "__init__.py";
  module->position = module->tree->body.size();
  module->results.resize(module->position);
  for (size_t i = 0; i < module->position; ++i) {
    walk_statements({module->tree->body[i]}, [&](const ast::Stmt& stmt) { return Indexer(*module, i).visit(stmt); });
  }
  if (!path.empty()) modules_[fs::absolute(path).lexically_normal()] = module;
  if (search_path_.empty()) {
    search_path_.push_back(module->folder);
    for (fs::path folder = module->folder;
         is_file(folder / "__init__.py") && search_path_.size() < kMostPackageLevels;) {
      folder = parent_of(folder);
      search_path_.push_back(folder);
    }
    search_path_.insert(search_path_.end(), options.include_dirs.begin(), options.include_dirs.end());
  }
  return module;
}

ScriptModule& Evaluator::library_module(const std::string& name, const std::string& source) {
  ScriptModule*& module = modules_["<" + name + ">"];
  if (module == nullptr) {
    module = open_module(parse_python(std::make_shared<SourceFile>("", source)), name);
    module->is_library = true;
  }
  return *module;
}

Frame* Evaluator::module_frame(ScriptModule& module) {
  auto* made = make<Frame>();
  made->module = &module;
  made->is_top_level = true;
  return made;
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

void Evaluator::run_statement(ScriptModule& module, size_t index) {
  if (module.results[index] != nullptr) return;
  Frame* own = module.results[index] = module_frame(module);
  const Entered entered(*this, own);
  const Override<size_t> position(module.position, index);
  const Override<Trace*> untraced(trace, nullptr);
  try {
    exec(*module.tree->body[index]);
  } catch (const Diagnostic& failure) {
    own->result = unknown(failure);
  }
  own->has_finished = true;
}

std::optional<Value> Evaluator::star_import(ScriptModule& module, size_t index, const std::string& name) {
  run_statement(module, index);
  const auto sources = module.results[index]->names.find("*");
  if (sources == module.results[index]->names.end()) return std::nullopt;
  // A module that is being searched through this statement cannot be reached through it again.
  const Override<size_t> position(module.position, index);
  std::optional<Value> found;
  for (const Value& source : items(sources->second.value)) {
    if (source.is<Unknown>()) continue;
    auto* file = source.as<ScriptModule>();
    const Value exported =
        file != nullptr && file->binders.contains("__all__") ? global(*file, "__all__").value_or(Value()) : Value();
    if (exported.is<Sequence>() ? !truth(compare(ast::Operator::In, text(name), exported)) : name.starts_with('_'))
      continue;
    if (const auto value = file != nullptr ? global(*file, name) : find_attribute(source, name)) found = value;
  }
  return found;
}

std::optional<Value> Evaluator::global(ScriptModule& module, const std::string& name) {
  const auto level = deeper();
  if (const Value* assigned = find_named(module.assigned, name)) return *assigned;
  const std::vector<size_t> binders = statements_for(module, module.binders, name);
  const std::vector<size_t> stars = statements_for(module, module.binders, "*");
  std::vector<size_t> candidates;
  std::ranges::set_union(binders, stars, std::back_inserter(candidates));
  for (; !candidates.empty(); candidates.pop_back()) {
    const size_t index = candidates.back();
    if (std::ranges::binary_search(stars, index)) {
      if (const auto found = star_import(module, index, name)) return found;
      if (!std::ranges::binary_search(binders, index)) continue;
    }
    run_statement(module, index);
    const Frame& result = *module.results[index];
    if (result.result.is<Unknown>()) return result.result;
    const auto binding = result.names.find(name);
    if (binding == result.names.end()) continue;
    const Value value = binding->second.value;
    const bool is_mutable = value.is<Sequence>() || value.is<Table>() || value.is<Instance>() || value.is<Class>();
    for (const size_t changer : statements_for(module, module.changers, name)) {
      if (!is_mutable || changer <= index) continue;
      run_statement(module, changer);
      if (module.results[changer]->result.is<Unknown>()) return module.results[changer]->result;
    }
    return value;
  }
  if (name == "__name__") return text(module.name);
  if (name == "__file__") return text(module.tree->file->path());
  return std::nullopt;
}

std::optional<Value> Evaluator::module_attribute(ScriptModule& module, const std::string& name) {
  if (const auto found = global(module, name)) return found;
  return module.is_package ? module_at(fs::path(module.folder) / name, module.name + '.' + name) : std::nullopt;
}

Value Evaluator::lookup(const std::string& name) {
  for (const Frame* scope = frame; scope != nullptr && !scope->has_finished; scope = scope->parent) {
    if (const auto outer = scope->outer_names.find(name); outer != scope->outer_names.end() && outer->second == nullptr)
      break;
    if (const auto found = scope->names.find(name); found != scope->names.end())
      return read_binding(*this, name, found->second);
  }
  if (const auto found = global(*frame->module, name)) return *found;
  if (const auto found = builtin_name(*this, name)) return *found;
  if (const Native* native = find_native(library_names(), name); native != nullptr && frame->module->is_library)
    return builtin(*native, name);
  std::vector<std::string> names;
  for (const Frame* scope = frame; scope != nullptr; scope = scope->parent) {
    for (const auto& entry : scope->names) names.push_back(entry.first);
  }
  for (const auto& entry : frame->module->binders) names.push_back(entry.first);
  Raised undefined = raised("NameError", fmt::format("'{}' is not defined{}", name, near_miss(name, names)));
  if (frame->module->binders.contains(name))
    undefined.help("the statement that binds it does not run, as under if __name__ == \"__main__\"");
  throw Raised(undefined);
}

std::optional<Value> Evaluator::module_at(const std::string& stem, const std::string& name) {
  const fs::path package = fs::path(stem) / "__init__.py";
  const bool is_plain = !is_file(package) && is_file(stem + ".py");
  if (!is_plain && type_of(stem) != fs::file_type::directory) return std::nullopt;
  const std::string path = (is_plain ? fs::path(stem + ".py") : package).lexically_normal();
  if (const auto known = modules_.find(fs::absolute(path).lexically_normal()); known != modules_.end())
    return known->second;
  try {
    if (is_file(path)) files_read.push_back(path);
    const auto file = std::make_shared<SourceFile>(path, is_file(path) ? read_file(path, kMostFileBytes) : "");
    return open_module(parse_python(file), name);
  } catch (Diagnostic& failure) {
    return unknown(failure.locate(here()));
  }
}

Value Evaluator::import_module(const std::string& name, int level) {
  std::string relative = name;
  std::ranges::replace(relative, '.', '/');
  if (level == 0 && is_library_root(name.substr(0, name.find('.')))) return library(name);
  fs::path own_folder = frame->module->folder;
  for (int up = 1; up < level; ++up) own_folder = parent_of(own_folder);
  std::vector<std::string> folders = level == 0 ? search_path_ : std::vector<std::string>();
  folders.push_back(own_folder);
  for (const std::string& folder : folders) {
    if (const auto found = module_at(fs::path(folder) / relative, name)) return *found;
  }
  const std::string message = fmt::format("cannot find the module '{}{}'", std::string(level, '.'), name);
  if (frame->open_tries > 0) throw raised("ModuleNotFoundError", message);
  return unknown(fail("{}", message).help("if it is your own, name the folder that holds it with -I"));
}

void Evaluator::run_import(const ast::Stmt& stmt) {
  for (const ast::Alias& alias : stmt.aliases) {
    place = stmt.place;
    if (stmt.kind == StmtKind::Import) {
      const std::string root = alias.name.substr(0, alias.name.find('.'));
      bind(alias.as.empty() ? root : alias.as, import_module(alias.as.empty() ? root : alias.name, 0));
      continue;
    }
    const Value source = import_module(stmt.name, stmt.level);
    if (alias.name == "*") {
      const Binding* earlier = own_binding("*");
      bind("*", binary(ast::Operator::Add, earlier != nullptr ? earlier->value : tuple({}), tuple({source})));
      continue;
    }
    place = alias.place;
    Value value;
    try {
      value = attribute(source, alias.name);
    } catch (const Diagnostic& failure) {
      value = unknown(failure);
    }
    if (value.is<Unknown>() && frame->open_tries > 0)
      throw raised("ImportError", value.as<Unknown>()->reason->message());
    bind(alias.as.empty() ? alias.name : alias.as, value);
  }
}

}  // namespace tilec::script
