// Finding modules, and the import statements.

#include <filesystem>

#include "src/script/python/evaluator.h"
#include "src/script/python/unseen.h"
#include "src/script/syntax/parser.h"
#include "tilec/support/file_store.h"

namespace tilec::script {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostPackageLevels = 32;

fs::path parent_of(const fs::path& folder) { return (folder / "..").lexically_normal(); }

const Value* own_global(const ScriptModule& module, std::string_view name) {
  const Binding* binding = module.frame->find(name);
  return binding != nullptr && binding->value ? &*binding->value : nullptr;
}

/// Whether a module that Tilec cannot see is installed decides what a `try` around the import does.
Value checked(Evaluator& ev, const Value& imported) {
  const auto* module = imported.as<ScriptModule>();
  const auto* provided = imported.as<Library>();
  Value doubt = module != nullptr ? module->doubt : imported;
  if (provided != nullptr && ev.open_tries > 0 && !is_surely_installed(provided->path))
    throw ev.fail("Tilec cannot tell whether '{}' is installed", provided->path);
  if (!doubt.is<Unknown>()) return imported;
  if (ev.open_tries > 0) throw ev.wrong_type(doubt, "a module");
  if (ev.frame->parent == nullptr) ev.frame->module->doubt = doubt;
  return imported;
}

}  // namespace

std::string Evaluator::read(const std::string& path) {
  files_read.push_back(path);
  return files_->read(path, kMostFileBytes);
}

bool Evaluator::is_file(const std::string& path) const { return files_->kind_of(path) == FileStore::Kind::File; }

Value Evaluator::first_search_path(const std::string& folder) {
  Values folders{text(folder)};
  for (fs::path inner = folder; is_file(inner / "__init__.py") && folders.size() < kMostPackageLevels;) {
    inner = parent_of(inner);
    folders.push_back(text(inner.string()));
  }
  return list(folders);
}

std::optional<Value> Evaluator::module_at(const std::string& stem, const std::string& name, bool may_run) {
  const fs::path package = fs::path(stem) / "__init__.py";
  const bool is_plain = !is_file(package) && is_file(stem + ".py");
  if (!is_plain && files_->kind_of(stem) != FileStore::Kind::Folder) return std::nullopt;
  const std::string path = (is_plain ? fs::path(stem + ".py") : package).lexically_normal();
  if (const auto known = modules_.find(fs::absolute(path).lexically_normal()); known != modules_.end())
    return known->second;
  if (!may_run) return unknown(fail("the module '{}' has not been imported", name));
  const auto open = [&](std::string source) {
    return &open_module(parse_python(std::make_shared<SourceFile>(path, std::move(source))), name);
  };
  ScriptModule* module = nullptr;
  try {
    module = open(is_file(path) ? read(path) : "");
    run_module(*module);
  } catch (Diagnostic& failure) {
    // The modules inside a package can still be used.
    if (module == nullptr) module = open("");
    module->doubt = unknown(failure.locate(here()));
    unseen->doubt_names_of(*module, module->doubt);
  }
  return module;
}

/// The module or package that a dotted name starts from.
Value Evaluator::first_part(std::string_view name, int level, bool may_run) {
  fs::path own_folder = fs::path(frame->module->folder) / "";
  if (level > 0) {
    for (int up = 1; up < level; ++up) own_folder = parent_of(own_folder);
    const auto found =
        module_at(own_folder, fs::absolute(own_folder).lexically_normal().parent_path().filename(), may_run);
    return found ? *found : unknown(fail("cannot find the package that this file is in"));
  }
  const std::string root(name.substr(0, name.find('.')));
  // Past an unknown entry of sys.path, only a folder that the user has named can be trusted.
  const auto* entries = search_path_.as<Sequence>();
  const Unknown* doubt = search_path_.as<Unknown>();
  std::vector<std::string> folders;
  for (const Value& entry : entries != nullptr ? entries->items : Values()) {
    if (doubt == nullptr) doubt = entry.as<Unknown>();
    if (doubt == nullptr && entry.text()) folders.emplace_back(*entry.text());
  }
  folders.insert(folders.end(), options.include_dirs.begin(), options.include_dirs.end());
  if (doubt == nullptr) folders.push_back(own_folder);
  // A folder without __init__.py counts only if nothing else has the name.
  for (const bool takes_bare_folder : {false, true}) {
    for (const std::string& folder : folders) {
      const fs::path stem = fs::path(folder) / root;
      if (!takes_bare_folder && !is_file(stem / "__init__.py") && !is_file(stem.string() + ".py")) continue;
      if (const auto found = module_at(stem, root, may_run)) return *found;
    }
  }
  Diagnostic missing = fail("cannot find the module '{}'", root);
  if (doubt != nullptr) missing.note(doubt->reason->span(), "sys.path depends on this, which Tilec cannot evaluate");
  return unknown(missing.help(
      "if it is your own, name the folder that holds it with -I; if it is installed, use python -m tilec"));
}

Value Evaluator::import_module(std::string_view name, int level, bool may_run) {
  if (level == 0 && is_library_root(name.substr(0, name.find('.')))) return library(std::string(name));
  Value module = first_part(name, level, may_run);
  if (level == 0) name.remove_prefix(std::min(name.find('.'), name.size() - 1) + 1);
  while (!name.empty() && module.is<ScriptModule>()) {
    const std::string part(name.substr(0, name.find('.')));
    name.remove_prefix(std::min(part.size() + 1, name.size()));
    ScriptModule& package = *module.as<ScriptModule>();
    const std::string whole_name = package.name + '.' + part;
    const size_t known = modules_.size();
    const auto found =
        package.is_package ? module_at(fs::path(package.folder) / part, whole_name, may_run) : std::nullopt;
    if (!found) return unknown(fail("cannot find the module '{}'", whole_name));
    if (may_run && (modules_.size() > known || own_global(package, part) == nullptr))
      store(*package.frame, part, found);
    module = *found;
  }
  return module;
}

Value Evaluator::loaded_module(std::string_view name, int level) { return import_module(name, level, false); }

std::optional<Value> Evaluator::module_inside(ScriptModule& package, std::string_view name) {
  if (!package.is_package || is_special_name(name)) return std::nullopt;
  const auto inner = module_at(fs::path(package.folder) / name, fmt::format("{}.{}", package.name, name), true);
  if (inner) store(*package.frame, name, inner);
  return inner;
}

Value Evaluator::imported_name(const Value& source, std::string_view name) {
  auto* module = source.as<ScriptModule>();
  if (module == nullptr) return source.is<Unknown>() ? source : attribute(source, name);
  if (const Value* own = own_global(*module, name)) return *own;
  if (const auto inner = module_inside(*module, name)) return checked(*this, *inner);
  if (const auto found = global(*module, name)) return *found;
  // Which of two modules that import each other starts first depends on the program around them.
  const std::string message = fmt::format("the module '{}' has no '{}'", module->name, name);
  if (module->is_running || module->is_package) return checked(*this, unknown(fail("{}", message)));
  throw raised("ImportError", message);
}

void Evaluator::import_all(const Value& source) {
  ScriptModule& own = *frame->module;
  if (auto* module = source.as<ScriptModule>()) {
    const Value* listed = own_global(*module, "__all__");
    if (listed != nullptr && !listed->is<Unknown>()) {
      for (const Value& name : items(*listed)) bind(to_text(name), imported_name(source, to_text(name)));
      return;
    }
    const Value doubt = listed != nullptr ? *listed : Value();
    for (const Value& further : Values(module->star_sources)) import_all(further);
    charge(std::ssize(module->frame->names));
    for (const auto& [name, binding] : decltype(Frame::names)(module->frame->names)) {
      if (!binding.value || name.starts_with('_')) continue;
      // With an unknown __all__, a name is the module's unless something else could stand for it.
      const Value* earlier = own_global(own, name);
      const bool is_contested =
          earlier != nullptr ? !earlier->same_as(*binding.value) : builtin_name(*this, name).has_value();
      bind(name, !doubt.is_none() && is_contested ? doubt : *binding.value);
    }
    return;
  }
  // Of TileLang's modules all names are known. Any other may have names that replace the file's own.
  auto* provided = source.as<Library>();
  if (provided == nullptr) return unseen->doubt_names_of(own, poison_for(wrong_type(source, "a module")));
  if (!provided->path.starts_with("tilelang"))
    unseen->doubt_names_of(own, unknown(fail("Tilec knows only some of the names that this import may replace")));
  own.star_sources.push_back(source);
  for (auto& [name, binding] : own.frame->names) {
    if (!binding.value || name.starts_with('_')) continue;
    if (const auto found = library_attribute(*this, *provided, name)) store(*own.frame, name, found);
  }
}

void Evaluator::run_import(const ast::Stmt& stmt) {
  for (const ast::Alias& alias : stmt.aliases) {
    place = stmt.place;
    if (!frame->module->host_names.is_none()) {
      const bool is_from = stmt.kind == ast::StmtKind::From;
      bind(bound_name(alias),
           host->ask("import_name", {frame->module->host_names, text(is_from ? stmt.name : alias.name), int{stmt.level},
                                     is_from ? text(alias.name) : Value(), !alias.as.empty()}));
      continue;
    }
    if (stmt.kind == ast::StmtKind::Import) {
      const Value module = checked(*this, import_module(alias.name, 0, true));
      bind(bound_name(alias), alias.as.empty() ? import_module(bound_name(alias), 0, true) : module);
      continue;
    }
    // A name of the library is known or not whatever its module.
    const Value source = import_module(stmt.name, stmt.level, true);
    if (!source.is<Library>() || alias.name == "*") checked(*this, source);
    if (alias.name == "*") return import_all(source);
    place = alias.place;
    bind(bound_name(alias), imported_name(source, alias.name));
  }
}

}  // namespace tilec::script
