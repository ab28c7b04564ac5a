// Choosing a kernel in a file and giving it its arguments.

#include "tilec/script/load.h"

#include <cmath>
#include <set>

#include "src/script/kernel/trace.h"
#include "src/script/open_parameters.h"
#include "src/script/syntax/parser.h"
#include "src/script/text/ir_reader.h"
#include "src/support/files.h"
#include "src/support/startup.h"
#include "tilec/ir/json.h"
#include "tilec/ir/verifier.h"

namespace tilec {
namespace {

using namespace script;

constexpr int kMostFactories = 8;

bool has_decorator(const ast::Stmt& stmt, std::string_view name) {
  return std::ranges::any_of(stmt.decorators,
                             [&](const ast::Expr* decorator) { return last_name(*decorator) == name; });
}

bool looks_like_kernel(const ast::Stmt& definition) {
  const auto is_triton = [](const ast::Expr* decorator) {
    return !decorator->items.empty() && decorator->items[0]->text == "triton";
  };
  if (definition.kind == ast::StmtKind::Class) return has_decorator(definition, "ir_module");
  if (has_decorator(definition, "macro") || std::ranges::any_of(definition.decorators, is_triton)) return false;
  bool found = false;
  walk_statements(definition, [&](const ast::Stmt& stmt) {
    found = found || has_decorator(stmt, "prim_func") || has_decorator(stmt, "jit");
    return true;
  });
  return found;
}

std::string signature_of(const ast::Stmt& definition) {
  if (definition.function == nullptr) return std::string(definition.name);
  std::vector<std::string> names;
  for (const ast::Parameter& param : definition.function->parameters)
    names.push_back(fmt::format("{}{}", param.name, param.default_value != nullptr ? "=..." : ""));
  return fmt::format("{}({})", definition.name, join(names));
}

class Loader {
 public:
  Loader(std::unique_ptr<ast::Tree> tree, const LoadOptions& options)
      : ev_(options), file_(ev_.open_module(std::move(tree), "kernel_file")) {
    ev_.frame = file_.frame;
    ev_.defined = [this](const std::string& name) { return defined(name); };
    walk_statements(file_.tree->body, [&](const ast::Stmt& stmt) {
      if (stmt.kind != ast::StmtKind::Def && stmt.kind != ast::StmtKind::Class) return true;
      if (looks_like_kernel(stmt)) kernels_[std::string(stmt.name)] = &stmt;
      return false;
    });
  }

  std::vector<std::string> kernel_names() const {
    std::vector<std::string> names;
    for (const auto& entry : kernels_) names.push_back(entry.first);
    return names;
  }

  Loaded run(bool allows_spare_defines = false) {
    const std::string name = chosen_name();
    ev_.run_main(file_);
    Value value = find(name);
    for (int depth = 0; depth < kMostFactories && value.type_name() == "function"; ++depth) value = specialise(value);
    Loaded loaded{to_module(value, name), ev_.files_read, ev_.warnings};
    if (!allows_spare_defines) check_defines(entry_of(loaded.module), name);
    return loaded;
  }

  std::vector<std::string> open_parameters() {
    const std::string name = chosen_name();
    ev_.run_main(file_);
    const Value kernel = find(name);
    if (kernel.is<Unknown>()) throw ev_.wrong_type(kernel, "a kernel");
    const auto* function = kernel.as<Function>();
    std::vector<std::string> names;
    if (function == nullptr || !is_eager(*function->code)) return names;
    for (const ast::Parameter& param : function->code->parameters) {
      if (param.kind > ast::Parameter::Kind::Positional || param.default_value != nullptr) break;
      if (!defined(std::string(param.name))) names.emplace_back(param.name);
    }
    return names;
  }

 private:
  Diagnostic no_kernel(const std::string& message) const {
    std::vector<std::string> signatures;
    for (const auto& entry : kernels_) signatures.push_back(signature_of(*entry.second));
    Diagnostic report(file_.tree->span({1, 1, 1}), message);
    if (!kernels_.empty()) report.help("choose with --kernel from:\n  " + join(signatures, "\n  "));
    return report;
  }

  std::string chosen_name() const {
    if (!ev_.options.kernel.empty()) return ev_.options.kernel;
    if (kernels_.size() == 1) return kernels_.begin()->first;
    throw no_kernel(kernels_.empty() ? "this file has no T.prim_func and no tilelang.jit function"
                                     : "this file has several kernels");
  }

  Value find(const std::string& name) {
    const size_t dot = name.find('.');
    if (const auto found = ev_.global(file_, name.substr(0, dot)))
      return dot == std::string::npos ? *found : ev_.attribute(*found, name.substr(dot + 1));
    std::vector<std::string> names;
    for (const auto& [other, definition] : kernels_) {
      const Value module = definition->function == nullptr ? ev_.global(file_, other).value_or(Value()) : Value();
      if (module.is<Class>() && module.as<Class>()->find(name)) return module;
      names.push_back(other);
    }
    throw no_kernel(fmt::format("this file has no kernel named '{}'{}", name, near_miss(name, names)));
  }

  std::optional<Value> defined(const std::string& name) {
    asked_.insert(name);
    const auto& defines = ev_.options.defines;
    const auto last =
        std::find_if(defines.rbegin(), defines.rend(), [&](const auto& define) { return define.first == name; });
    if (last == defines.rend()) return std::nullopt;
    const std::string& text = last->second;
    if (text == "True" || text == "False" || text == "None") return text == "None" ? Value() : Value(text == "True");
    const auto is_letter = [](char c) { return c == '_' || ((c | ' ') >= 'a' && (c | ' ') <= 'z') || (c & 0x80) != 0; };
    const auto is_word = [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); };
    if (text.empty() || (is_letter(text[0]) && std::ranges::all_of(text, is_word) && text != "inf" && text != "nan"))
      return ev_.text(text);
    const Evaluator::Entered entered(ev_, ev_.child_frame(file_.frame));
    const NamedValues names{{"inf", HUGE_VAL},
                            {"nan", std::nan("")},
                            {"T", ev_.library("tilelang.language")},
                            {"torch", ev_.library("torch")}};
    for (const auto& [known, value] : names) ev_.store(*ev_.frame, known, value);
    const Value value = ev_.eval_text(text, fmt::format("<-D {}>", name));
    if (value.is<Unknown>()) throw ev_.wrong_type(value, "a value");
    return value;
  }

  /// Calls a factory, or traces an eager kernel, with the defines that it has parameters for.
  Value specialise(const Value& callee) {
    const auto* partial = callee.as<Partial>();
    const auto* function = (partial != nullptr ? partial->callee : callee).as<Function>();
    if (function == nullptr || function->role == Function::Role::Macro)
      throw no_kernel("the chosen name is not a kernel or a factory of one");
    Function& fresh = *ev_.copy_of(*function);
    fresh.memo = nullptr;
    const bool eager = partial == nullptr && is_eager(*function->code);
    NamedValues given;
    std::vector<std::string> missing;
    for (const ast::Parameter& param :
         std::span(function->code->parameters)
             .subspan(partial != nullptr ? std::min(partial->positional.size(), function->code->parameters.size())
                                         : 0)) {
      if (param.kind == ast::Parameter::Kind::Keywords) {
        for (const auto& define : ev_.options.defines) {
          if (!asked_.contains(define.first)) given.emplace_back(define.first, *defined(define.first));
        }
      } else if (const auto value = defined(std::string(param.name))) {
        given.emplace_back(param.name, *value);
      } else if (param.default_value == nullptr && param.kind != ast::Parameter::Kind::Rest &&
                 (partial == nullptr || find_named(partial->keywords, param.name) == nullptr)) {
        missing.emplace_back(param.name);
      }
    }
    if (eager) {
      fresh.role = Function::Role::Jit;
      return trace_function(ev_, fresh, given);
    }
    if (!missing.empty()) {
      throw error(function->closure->module->tree->span(function->code->place), "'{}' needs a value for {}",
                  function->code->name, join(missing))
          .help(fmt::format("give {} with -D {}=...", missing.size() == 1 ? "it" : "each", missing[0]));
    }
    Values leading;
    for (const ast::Parameter& param :
         partial == nullptr ? function->code->parameters.from(0) : std::span<const ast::Parameter>()) {
      const auto value = std::ranges::find(given, param.name, &NamedValues::value_type::first);
      if (param.kind != ast::Parameter::Kind::PositionalOnly || value == given.end()) break;
      leading.push_back(value->second);
      given.erase(value);
    }
    return ev_.invoke(partial != nullptr ? callee : &fresh, {leading, given});
  }

  Module to_module(const Value& value, const std::string& name) {
    if (const auto* kernel = value.as<TracedKernel>())
      return make_module(kernel->func, name.substr(name.rfind('.') + 1));
    if (value.is<Unknown>()) throw ev_.wrong_type(value, "a kernel");
    ModuleNode module;
    for (const auto& [member_name, member] : value.is<Class>() ? value.as<Class>()->members : NamedValues()) {
      if (member.is<Unknown>()) throw ev_.wrong_type(member, "a kernel");
      if (!member.is<TracedKernel>()) continue;
      module.functions.set(member_name, member.as<TracedKernel>()->func);
      if (module.entry != name && (module.entry.empty() || member_name == name || member_name == "main"))
        module.entry = member_name;
    }
    if (module.functions.empty())
      throw no_kernel(fmt::format("'{}' gives a value of type {}, not a T.prim_func", name, value.type_name()));
    return Module(std::move(module));
  }

  /// A define may also name a run-time size, which is for the caller to use.
  void check_defines(const PrimFunc& func, const std::string& kernel) {
    for (const auto& [param, buffer] : func->buffer_map) {
      for (const Exprs* sizes : {&buffer->shape, &buffer->strides}) {
        for (const Expr& size : *sizes)
          for_each<VarNode>(size, [&](const VarNode& var, const Object&) { asked_.insert(var.name); });
      }
    }
    const std::vector<std::string> known(asked_.begin(), asked_.end());
    for (const auto& [name, text] : ev_.options.defines) {
      if (asked_.contains(name)) continue;
      throw error(func.span(), "'{}' takes no value named '{}'{}", kernel, name, near_miss(name, known))
          .help(known.empty() ? "it takes no compile-time values" : "it takes: " + join(known));
    }
  }

  Evaluator ev_;
  ScriptModule& file_;
  std::map<std::string, const ast::Stmt*> kernels_;
  std::set<std::string> asked_;
};

/// JSON can say in a few lines what would be a huge or very deep tree, so both are measured before anything recurses.
void check_tree_limits(const Object& root) {
  constexpr int64_t kMostNodes = 10'000'000;
  constexpr int kDeepest = 2000;
  std::vector<std::pair<Object, int>> waiting{{root, 1}};
  for (int64_t count = 1; !waiting.empty(); ++count) {
    const auto [node, depth] = waiting.back();
    waiting.pop_back();
    if (count > kMostNodes || depth > kDeepest)
      throw error({}, "the IR has more than {} nodes, or {} levels", kMostNodes, kDeepest);
    const auto add = [&waiting, level = depth + 1](const Object& child) { waiting.emplace_back(child, level); };
    for_each_child(node, add);
    if (const auto* buffer = node.as<BufferNode>()) {
      std::ranges::for_each(buffer->shape, add);
      std::ranges::for_each(buffer->strides, add);
      if (buffer->padding) add(buffer->padding);
    }
  }
}

Module read_json_module(const std::string& text, const std::string& name) {
  try {
    const Object root = load_json(text);
    const Module module =
        root.as<PrimFuncNode>() != nullptr ? make_module(downcast<PrimFunc>(root)) : downcast<Module>(root);
    if (!module) throw error({}, "it holds neither a module nor a function");
    check_tree_limits(module);
    verify(module);
    return module;
  } catch (Diagnostic& mistake) {
    mistake.locate(Span(std::make_shared<SourceFile>(name, ""), 1, 1));
    throw;
  }
}

Module with_entry(const Module& module, const std::string& entry) {
  if (entry.empty()) return module;
  if (module->functions.get(entry)) return Module({module->functions, entry}, module.span());
  std::vector<std::string> names;
  for (const auto& function : module->functions) names.push_back(NameMap<PrimFunc>::name_of(function));
  throw error(module.span(), "this module has no function '{}'{}", entry, near_miss(entry, names))
      .help("it has: " + join(names));
}

/// Parses a file, and gives what `use` makes of its tree.
template <class Use>
auto with_tree(std::string text, std::string name, const Use& use) {
  require_builtins();
  if (text.size() > kMostFileBytes) throw error({}, "'{}' is larger than {} bytes", name, kMostFileBytes);
  try {
    return use(parse_python(std::make_shared<SourceFile>(std::move(name), std::move(text))));
  } catch (const LimitExceeded& limit) {
    throw Diagnostic(limit.reason);
  } catch (const Diagnostic& failure) {
    // Its subclasses refer to values of the evaluator.
    throw Diagnostic(failure);
  }
}

}  // namespace

Loaded load_source(std::string text, const LoadOptions& options, std::string name) {
  if (name.ends_with(".json") && text.size() <= kMostFileBytes) {
    require_builtins();
    return {with_entry(read_json_module(text, name), options.kernel)};
  }
  return with_tree(std::move(text), std::move(name), [&](auto tree) {
    Loaded loaded = is_printed_ir(*tree) ? Loaded{with_entry(read_printed_ir(*tree), options.kernel)}
                                         : Loader(std::move(tree), options).run();
    verify(loaded.module);
    return loaded;
  });
}

Loaded load_with_spare_defines(std::string text, const LoadOptions& options, std::string name) {
  return with_tree(std::move(text), std::move(name),
                   [&](auto tree) { return Loader(std::move(tree), options).run(true); });
}

std::vector<std::string> kernel_names(std::string text, const LoadOptions& options, std::string name) {
  return with_tree(std::move(text), std::move(name), [&](auto tree) {
    return is_printed_ir(*tree) ? std::vector<std::string>() : Loader(std::move(tree), options).kernel_names();
  });
}

std::vector<std::string> open_parameters(const std::string& path, const LoadOptions& options) {
  std::string text = read_file(path, kMostFileBytes);
  if (path.ends_with(".json")) return {};
  return with_tree(std::move(text), path, [&](auto tree) {
    return is_printed_ir(*tree) ? std::vector<std::string>() : Loader(std::move(tree), options).open_parameters();
  });
}

Loaded load_file(const std::string& path, const LoadOptions& options) {
  Loaded loaded = load_source(read_file(path, kMostFileBytes), options, path);
  loaded.files_read.insert(loaded.files_read.begin(), path);
  return loaded;
}

}  // namespace tilec
