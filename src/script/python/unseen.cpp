#include "src/script/python/unseen.h"

#include "src/script/python/origins.h"

namespace tilec::script {

using ast::ExprKind;
using ast::StmtKind;

/// Follows code without regard to the order of its statements, until no variable gains an origin.
class Unseen::Follower final : public PossibleEffects {
 public:
  using PossibleEffects::PossibleEffects;

  /// Code in a frame that exists. Its functions may run later, so code that has any is followed again by `replay`.
  template <class Code>
  void skip(const Code& code, Frame* frame) {
    Scope scope{.kind = Scope::Kind::Real, .frame = frame};
    const Override<bool> found(has_deferred_code_, false);
    visit(code, scope);
    if (has_deferred_code_) deferred_.emplace_back(&code, frame);
  }

  /// Follows again all code that may still run, now that what it reads has changed.
  void replay() {
    const Override<bool> replaying(is_replay_, true);
    for (ScriptModule* module : std::set(lost_modules_)) escape_module(*module, true);
    expose_again();
    for (size_t i = 0; i < deferred_.size(); ++i) {
      Scope scope{.kind = Scope::Kind::Real, .frame = deferred_[i].second};
      std::visit([&](const auto* code) { visit(*code, scope); }, deferred_[i].first);
    }
    for (size_t i = 0; i < called_.size(); ++i) run(*called_[i]);
  }

 private:
  struct Scope {
    enum class Kind : uint8_t { Real, Function, Comprehension, Class };
    Kind kind = Kind::Function;
    Frame* frame = nullptr;  ///< that holds the names which no scope has
    Scope* parent = nullptr;
    const ast::Function* code = nullptr;
    std::map<std::string_view, Origins> locals;
    Origins result;
  };

  /// All the calls of one function together.
  struct Calls {
    Function* function = nullptr;
    Scope scope;
    bool has_run = false;
    bool is_running = false;
    bool result_escapes = false;
  };

  static bool is_among(const ast::List<std::string_view>& names, std::string_view name) {
    return std::ranges::binary_search(names, name);
  }

  /// The scope that holds a name. Null if a frame does, which `frame` then starts the search from.
  static Scope* scope_of(Scope& from, std::string_view name, Frame*& frame) {
    frame = from.frame;
    for (Scope* scope = &from; scope != nullptr; scope = scope->parent) {
      if (scope->code != nullptr && is_among(scope->code->globals, name)) {
        frame = frame->module->frame;
        break;
      }
      if (scope->code != nullptr ? is_among(scope->code->locals, name) : scope->locals.contains(name)) return scope;
    }
    return nullptr;
  }

  Origins read(std::string_view name, Scope& from) {
    Frame* frame = nullptr;
    if (Scope* scope = scope_of(from, name, frame)) return scope->locals[name];
    Frame& owner = *Evaluator::frame_to_read(frame, name);
    Binding& binding = owner.entry(name);
    binding.is_watched = binding.is_watched || from.kind != Scope::Kind::Real;
    if (binding.value) return origins_of(*binding.value);
    const auto found = owner.parent == nullptr ? ev_.unbound_name(*owner.module, name) : std::nullopt;
    return found ? origins_of(*found) : anything();
  }

  void bind(std::string_view name, const Origins& origins, Scope& from) {
    if (from.kind == Scope::Kind::Class) return escape(origins);
    Frame* frame = nullptr;
    if (Scope* scope = scope_of(from, name, frame)) {
      merge(scope->locals[name], origins);
      return;
    }
    const Scope* outer = &from;
    while (outer->kind == Scope::Kind::Comprehension) outer = outer->parent;
    const bool is_direct = outer->kind == Scope::Kind::Real;
    if (is_direct && is_replay_) return;
    Frame& owner = *(is_direct ? Evaluator::frame_to_bind : Evaluator::frame_to_read)(frame, name);
    const std::optional<Value> old = owner.entry(name).value;
    const bool is_module = old && (old->is<Library>() || old->is<ScriptModule>());
    if (is_module && origins == origins_of(*old)) return;
    poison_binding(owner, name);
    if (!is_direct) owner.entry(name).is_watched = true;
    escape(origins);
  }

  void assign(const ast::Expr& target, const Origins& origins, Scope& scope) {
    if (target.kind == ExprKind::Name) return bind(target.text, origins, scope);
    if (target.kind == ExprKind::Starred) return assign(*target.items[0], inside_new(origins), scope);
    if (target.kind == ExprKind::Tuple || target.kind == ExprKind::List) {
      const Origins items = items_of(origins);
      for (const ast::Expr* item : target.items) assign(*item, items, scope);
      return;
    }
    const Origins base = value_of(*target.items[0], scope);
    if (target.kind == ExprKind::Subscript) escape(value_of(*target.items[1], scope));
    target.kind == ExprKind::Subscript ? change(base) : set_attribute(base, target.text);
    escape(origins);
  }

  Origins operand(const ast::Expr& expr, Scope& scope) {
    Origins origins = value_of(expr, scope);
    touch(origins);
    return origins;
  }

  Origins call_of(const ast::Expr& expr, Scope& scope) {
    const Origins callees = value_of(*expr.items[0], scope);
    PossibleCall arguments;
    bool is_spread = false;
    for (const ast::Expr* item : expr.items.from(1)) {
      is_spread = is_spread || item->kind == ExprKind::Starred;
      if (item->kind == ExprKind::Keyword) {
        arguments.keywords.emplace_back(item->text, value_of(*item->items[0], scope));
      } else if (is_spread || item->kind == ExprKind::Spread) {
        merge(arguments.spread, value_of(*item, scope));
      } else {
        arguments.positional.push_back(value_of(*item, scope));
      }
    }
    const Override<Scope*> caller(caller_, &scope);
    return call(callees, arguments);
  }

  Origins comprehension_of(const ast::Expr& expr, Scope& outer) {
    has_deferred_code_ = has_deferred_code_ || expr.kind == ExprKind::Generator;
    Scope scope{.kind = Scope::Kind::Comprehension, .frame = outer.frame, .parent = &outer};
    for (const ast::Clause& clause : expr.clauses) {
      const Origins items = items_of(value_of(*clause.iterable, scope));
      for_each_target_name(*clause.target, [&](std::string_view name) { scope.locals[name]; });
      assign(*clause.target, items, scope);
      for (const ast::Expr* condition : clause.conditions) operand(*condition, scope);
    }
    return inside_new(operand(*expr.items[0], scope));
  }

  /// A function that does not exist yet counts as called, with anything, where it is defined.
  void nested_function(const ast::Function& code, Scope& outer) {
    has_deferred_code_ = true;
    Scope scope{.frame = outer.frame, .parent = &outer, .code = &code};
    for (const ast::Parameter& param : code.parameters) {
      scope.locals[param.name] = anything();
      if (param.default_value != nullptr) merge(scope.locals[param.name], value_of(*param.default_value, outer));
    }
    run_body(scope);
    escape(scope.result);
  }

  static Scope& function_of(Scope& scope) {
    return scope.kind == Scope::Kind::Function || scope.parent == nullptr ? scope : function_of(*scope.parent);
  }

  void give_result(const Origins& origins, Scope& scope) {
    if (function_of(scope).kind == Scope::Kind::Real) return escape(origins);
    merge(function_of(scope).result, origins);
  }

  Origins value_of(const ast::Expr& expr, Scope& scope) {
    const auto level = ev_.deeper();
    Origins all;
    switch (expr.kind) {
      case ExprKind::Name: return read(expr.text, scope);
      case ExprKind::Attribute: return attribute_of(value_of(*expr.items[0], scope), expr.text);
      case ExprKind::Call: return call_of(expr, scope);
      case ExprKind::Lambda: nested_function(*expr.function, scope); return anything();
      case ExprKind::Starred:
      case ExprKind::Spread: return items_of(value_of(*expr.items[0], scope));
      case ExprKind::Subscript:
        operand(*expr.items[1], scope);
        all = items_of(value_of(*expr.items[0], scope));
        if (expr.items[1]->kind == ExprKind::Slice) return inside_new(all);
        return all;
      case ExprKind::Named:
        all = value_of(*expr.items[0], scope);
        bind(expr.text, all, scope);
        return all;
      default: break;
    }
    if (!expr.clauses.empty()) return comprehension_of(expr, scope);
    for (const ast::Expr* item : expr.items) {
      const bool is_test = expr.kind == ExprKind::Conditional && item == expr.items[0];
      const Origins origins = item != nullptr ? operand(*item, scope) : Origins();
      if (!is_test) merge(all, origins);
    }
    switch (expr.kind) {
      case ExprKind::Binary: return all.empty() ? all : inside_new(items_of(all));
      case ExprKind::Yield:
      case ExprKind::YieldFrom: give_result(inside_new(all), scope); return anything();
      case ExprKind::Tuple:
      case ExprKind::List:
      case ExprKind::Set:
      case ExprKind::Dict: return inside_new(all);
      case ExprKind::Compare:
      case ExprKind::Joined:
      case ExprKind::Formatted: touch(items_of(all)); return {};
      case ExprKind::Unary:
      case ExprKind::Not: return {};
      default: return all;
    }
  }

  void visit(const ast::Expr& expr, Scope& scope) { escape(value_of(expr, scope)); }

  void visit(const ast::Block& block, Scope& scope) {
    for (const ast::Stmt* stmt : block) visit(*stmt, scope);
  }

  void definition(const ast::Stmt& stmt, Scope& scope) {
    for (const ast::Expr* decorator : stmt.decorators) {
      const Override<Scope*> caller(caller_, &scope);
      escape(call(value_of(*decorator, scope), {.positional = {anything()}}));
    }
    if (stmt.function != nullptr) {
      nested_function(*stmt.function, scope);
    } else {
      // Making a class may run the methods of its bases, and its objects reach what they hold.
      for (const ast::Expr* base : stmt.items) call(value_of(*base, scope), {});
      Scope body{.kind = Scope::Kind::Class, .frame = scope.frame, .parent = &scope};
      visit(stmt.body, body);
    }
    bind(stmt.name, anything(), scope);
  }

  void import(const ast::Stmt& stmt, Scope& scope) {
    const Evaluator::Entered entered(ev_, scope.frame);
    for (const ast::Alias& alias : stmt.aliases) {
      const bool is_from = stmt.kind == StmtKind::From;
      const Value source = ev_.loaded_module(is_from            ? stmt.name
                                             : alias.as.empty() ? bound_name(alias)
                                                                : alias.name,
                                             stmt.level);
      if (alias.name != "*") {
        bind(bound_name(alias), is_from ? attribute_of(origins_of(source), alias.name) : origins_of(source), scope);
      } else if (!is_replay_) {
        ev_.unseen->doubt_names_of(*scope.frame->module, poison());
      }
    }
  }

  void visit(const ast::Stmt& stmt, Scope& scope) {
    const auto level = ev_.deeper();
    if (stmt.kind == StmtKind::Def || stmt.kind == StmtKind::Class) return definition(stmt, scope);
    if (stmt.kind == StmtKind::Import || stmt.kind == StmtKind::From) return import(stmt, scope);
    const Origins value = stmt.value != nullptr ? value_of(*stmt.value, scope) : Origins();
    switch (stmt.kind) {
      case StmtKind::Assign:
      case StmtKind::Delete:
        for (const ast::Expr* target : stmt.items) assign(*target, value, scope);
        break;
      case StmtKind::Annotated:
        if (stmt.value != nullptr) assign(*stmt.target, value, scope);
        break;
      case StmtKind::Augmented: {
        Origins updated = operand(*stmt.target, scope);
        const Origins added = items_of(value);
        if (!updated.empty()) escape(added);
        change(updated);
        if (!added.empty()) merge(updated, inside_new(added));
        assign(*stmt.target, updated, scope);
        break;
      }
      case StmtKind::For: assign(*stmt.target, items_of(value), scope); break;
      case StmtKind::Return: give_result(value, scope); break;
      case StmtKind::Raise:
      case StmtKind::Match: escape(value); [[fallthrough]];
      default:
        touch(value);
        for (const ast::Expr* item : stmt.items) operand(*item, scope);
    }
    for (const ast::Arm& arm : stmt.arms) {
      const Origins tested = arm.value != nullptr ? operand(*arm.value, scope) : Origins();
      const auto capture = [&](std::string_view name) { bind(name, anything(), scope); };
      if (stmt.kind == StmtKind::With && arm.target != nullptr) assign(*arm.target, anything(), scope);
      if (stmt.kind == StmtKind::With) change(tested);
      if (stmt.kind == StmtKind::Match) for_each_captured_name(*arm.target, capture);
      if (!arm.name.empty()) capture(arm.name);
      visit(arm.body, scope);
    }
    for (const ast::Block* block : {&stmt.body, &stmt.otherwise, &stmt.finally}) visit(*block, scope);
  }

  void run_body(Scope& scope) {
    const auto size_of = [&] {
      size_t size = scope.result.size();
      for (const auto& local : scope.locals) size += local.second.size();
      return size;
    };
    for (size_t before = SIZE_MAX; before != size_of();) {
      before = size_of();
      if (scope.code->result != nullptr) merge(scope.result, value_of(*scope.code->result, scope));
      visit(scope.code->body, scope);
    }
  }

  void run(Calls& calls) {
    // A recursive call gets a result that may still grow.
    calls.result_escapes = calls.result_escapes || calls.is_running;
    if (calls.is_running) return;
    const Override<bool> running(calls.is_running, true);
    const Override<bool> own(has_deferred_code_, false);
    calls.has_run = true;
    run_body(calls.scope);
    if (Memo* memo = calls.function->memo) {
      if (!memo->doubted_at) memo->doubted_at = ev_.unseen->changes();
      merge(calls.scope.result, items_of(items_of({{memo->results}})));
    }
    if (calls.result_escapes) escape(calls.scope.result);
  }

  bool give_arguments(Calls& calls, const PossibleCall* call) {
    using Kind = ast::Parameter::Kind;
    bool has_grown = false;
    size_t next = 0;
    for (const ast::Parameter& param : calls.scope.code->parameters) {
      Origins given = call != nullptr ? call->spread : anything();
      const bool collects = param.kind == Kind::Rest || param.kind == Kind::Keywords;
      for (const size_t end = param.kind == Kind::Rest         ? SIZE_MAX
                              : param.kind <= Kind::Positional ? next + 1
                                                               : 0;
           call != nullptr && next < std::min(end, call->positional.size());)
        merge(given, call->positional[next++]);
      for (const auto& [name, argument] : call != nullptr ? call->keywords : decltype(call->keywords)()) {
        if (name == param.name || param.kind == Kind::Keywords) merge(given, argument);
      }
      if (const Value* fallback = find_named(calls.function->defaults, param.name)) merge(given, origins_of(*fallback));
      has_grown = merge(calls.scope.locals[param.name], collects ? inside_new(given) : given) || has_grown;
    }
    return has_grown;
  }

  Origins follow(Function& function, const PossibleCall* call) override {
    const auto [entry, is_new] = calls_.try_emplace(&function);
    Calls& calls = entry->second;
    if (is_new) {
      calls = {&function, {.frame = function.closure, .code = function.code}};
      called_.push_back(&calls);
    }
    calls.result_escapes = calls.result_escapes || call == nullptr;
    if (give_arguments(calls, call) || !calls.has_run || calls.is_running) run(calls);
    return calls.scope.result;
  }

  void follow_rest(const Iterator& generator) override {
    Frame& frame = *generator.frame;
    for (const auto& entry : decltype(Frame::names)(frame.names)) poison_binding(frame, entry.first);
    if (generator.expression != nullptr) return skip(*generator.expression, &frame);
    escape({{ev_.copy_of(*frame.function)}});
  }

  void lose_variables(std::string_view by) override {
    if (caller_ == nullptr) return;
    if (by == "super") {
      const Scope& method = function_of(*caller_);
      const ast::Function* code = method.code != nullptr              ? method.code
                                  : method.frame->function != nullptr ? method.frame->function->code
                                                                      : nullptr;
      if (code != nullptr && !code->parameters.empty()) escape(read(code->parameters[0].name, *caller_));
      return;
    }
    for (Scope* scope = caller_; scope != nullptr; scope = scope->parent) {
      for (const auto& local : scope->locals) escape(local.second);
    }
    for (Frame* frame = caller_->frame; frame->parent != nullptr; frame = frame->parent) {
      for (const auto& [name, binding] : decltype(Frame::names)(frame->names))
        escape(origins_of(binding.value.value_or(Value())));
    }
    const bool is_top_level = caller_->frame->parent == nullptr && function_of(*caller_).code == nullptr;
    const bool binds = by == "globals" || by == "exec" || (is_top_level && by != "eval");
    if (binds || by == "eval") escape_module(*caller_->frame->module, binds);
  }

  std::map<const Function*, Calls> calls_;
  std::vector<Calls*> called_;  ///< in the order of their first calls
  std::vector<std::pair<std::variant<const ast::Stmt*, const ast::Expr*>, Frame*>> deferred_;
  Scope* caller_ = nullptr;
  bool has_deferred_code_ = false;
  bool is_replay_ = false;
};

Unseen::Unseen(Evaluator& evaluator) : ev_(evaluator) {}
Unseen::~Unseen() = default;

Unseen::Follower& Unseen::follower(std::function<Value()> make_poison, size_t first_temporary) {
  if (!follower_) follower_ = std::make_unique<Follower>(ev_);
  follower_->blame(std::move(make_poison));
  for (; ev_.temporaries.size() > first_temporary; ev_.temporaries.pop_back())
    follower_->escape(follower_->origins_of(ev_.temporaries.back()));
  while (std::exchange(is_stale_, false)) follower_->replay();
  return *follower_;
}

void Unseen::skip(const ast::Stmt& stmt, const Value& poison, size_t first_temporary) {
  follower([=] { return poison; }, first_temporary).skip(stmt, ev_.frame);
}

void Unseen::skip(const ast::Expr& expr, const Value& poison, size_t first_temporary) {
  follower([=] { return poison; }, first_temporary).skip(expr, ev_.frame);
}

void Unseen::skip_call(Function& function, const Invocation& call, const Value& poison) {
  Follower& effects =
      follower([&ev = ev_, poison] { return ev.poison_for(ev.wrong_type(poison, "a value")); }, SIZE_MAX);
  PossibleCall arguments;
  for (const Value& value : call.positional) arguments.positional.push_back(effects.origins_of(value));
  for (const auto& [name, value] : call.keywords) arguments.keywords.emplace_back(name, effects.origins_of(value));
  effects.escape(effects.call({{&function}}, arguments));
}

void Unseen::hand_over(const Values& arguments, const Value& callee) {
  const auto is_plain = [&](const Value& argument) { return is_plain_throughout(ev_, argument); };
  const bool keeps_all =
      arguments.empty() || (callee.as<Unknown>()->only_reads && std::ranges::all_of(arguments, is_plain));
  if (keeps_all && !is_stale_) return;
  Follower& effects =
      follower([&ev = ev_, callee] { return ev.poison_for(ev.wrong_type(callee, "a value")); }, SIZE_MAX);
  for (const Value& argument : keeps_all ? Values() : arguments) effects.escape(effects.origins_of(argument));
}

void Unseen::doubt_variables_of(const ast::Stmt& stmt, const Value& poison) {
  Follower& effects = follower([=] { return poison; }, SIZE_MAX);
  const auto doubt = [&](const auto& self, const ast::Expr& expr) -> void {
    for (const ast::Expr* item : expr.items) {
      if (item != nullptr) self(self, *item);
    }
    if (expr.kind != ExprKind::Name) return;
    Frame& owner = *Evaluator::frame_to_read(ev_.frame, expr.text);
    const Binding* binding = owner.find(expr.text);
    if (binding != nullptr && binding->value && (is_plain_data(*binding->value) || binding->value->is<Instance>()))
      effects.poison_binding(owner, expr.text);
  };
  walk_statements(stmt, [&](const ast::Stmt& inner) {
    if (inner.kind == StmtKind::Assert) doubt(doubt, *inner.value);
    return inner.function == nullptr;
  });
}

void Unseen::doubt_names_of(ScriptModule& module, const Value& poison) {
  Follower& effects = follower([=] { return poison; }, SIZE_MAX);
  ev_.charge(std::ssize(module.frame->names));
  for (const auto& [name, binding] : decltype(Frame::names)(module.frame->names)) {
    const bool stays = !binding.value || binding.value->is<Library>() || binding.value->is<ScriptModule>();
    if (!stays && !is_special_name(name)) effects.poison_binding(*module.frame, name);
  }
  module.star_sources.push_back(poison);
}

}  // namespace tilec::script
