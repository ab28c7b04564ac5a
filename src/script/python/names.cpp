// Which frame holds a name, and reading and binding it.

#include "src/script/kernel/trace.h"
#include "src/script/python/unseen.h"

namespace tilec::script {
namespace {

bool is_local(const Frame& frame, std::string_view name) {
  return frame.function != nullptr && std::ranges::binary_search(frame.function->code->locals, name);
}

bool is_global(const Frame& frame, std::string_view name) {
  return frame.function != nullptr && std::ranges::binary_search(frame.function->code->globals, name);
}

/// Whether a star import from a numerical library may hide the built-in name.
bool is_often_redefined(std::string_view name) {
  constexpr std::string_view kNames[] = {"abs", "all", "any", "bool", "divmod", "max", "min", "pow", "round", "sum"};
  return std::ranges::count(kNames, name) > 0;
}

Raised undefined(Evaluator& ev, std::string_view name) {
  std::vector<std::string> names;
  for (const Frame* scope = ev.frame; scope != nullptr; scope = scope->parent) {
    for (const auto& [known, binding] : scope->names) {
      if (binding.value) names.push_back(known);
    }
  }
  ev.charge(std::ssize(names));
  std::ranges::sort(names);
  Raised report = ev.raised("NameError", fmt::format("'{}' is not defined{}", name, near_miss(name, names)));
  bool is_bound_elsewhere = false;
  walk_statements(ev.frame->module->tree->body, [&](const ast::Stmt& stmt) {
    ev.charge(1);
    for_each_bound_name(stmt,
                        [&](std::string_view bound) { is_bound_elsewhere = is_bound_elsewhere || bound == name; });
    return stmt.function == nullptr;
  });
  if (is_bound_elsewhere)
    report.help("the statement that binds it has not run; one under if __name__ == \"__main__\" never does");
  return report;
}

}  // namespace

Binding* Frame::find(std::string_view name) {
  const auto found = names.find(name);
  return found != names.end() ? &found->second : nullptr;
}

Binding& Frame::entry(std::string_view name) {
  Binding* found = find(name);
  return found != nullptr ? *found : names[std::string(name)];
}

Frame* Evaluator::frame_to_read(Frame* from, std::string_view name) {
  for (Frame* scope = from; scope->parent != nullptr && !is_global(*scope, name); scope = scope->parent) {
    const Binding* binding = scope->find(name);
    if (binding != nullptr && binding->value) return scope;
    // Until a kernel binds a name, it sees its factory's.
    if (scope->is_traced || (binding == nullptr && !is_local(*scope, name))) continue;
    if (scope->defined_class == nullptr) return scope;
    break;
  }
  return from->module->frame;
}

Frame* Evaluator::frame_to_bind(Frame* from, std::string_view name) {
  // `:=` in a comprehension binds outside it.
  while (from->parent != nullptr && from->function == nullptr && from->defined_class == nullptr &&
         from->find(name) == nullptr)
    from = from->parent;
  if (from->function == nullptr || is_local(*from, name)) return from;
  return is_global(*from, name) ? from->module->frame : frame_to_read(from->parent, name);
}

std::optional<Value> Evaluator::unbound_name(const ScriptModule& module, std::string_view name) {
  if (!module.host_names.is_none()) {
    const Values found = items(call(module.host_names, {text(name)}));
    return found.empty() ? std::nullopt : std::optional(found[0]);
  }
  const std::optional<Value> built_in = builtin_name(*this, name);
  for (auto source = module.star_sources.rbegin(); source != module.star_sources.rend(); ++source) {
    auto* provided = source->as<Library>();
    if (provided == nullptr) {
      if (!built_in || is_often_redefined(name)) return *source;
    } else if (const auto found = name.starts_with('_') ? std::nullopt : library_attribute(*this, *provided, name)) {
      return found;
    }
  }
  if (built_in) return built_in;
  const Native* native = module.is_library ? find_native(library_names(), name) : nullptr;
  if (native != nullptr) return builtin(*native, std::string(name));
  if (module.star_sources.empty()) return std::nullopt;
  return unknown_attribute(*this, *module.star_sources.back().as<Library>(), name);
}

Value Evaluator::lookup(std::string_view name) {
  Frame* owner = frame_to_read(frame, name);
  if (Binding* binding = owner->find(name); binding != nullptr && binding->value) {
    if (trace != nullptr) note_reading_in_kernel(*this, *binding);
    binding->read_at = clock;
    return trace != nullptr ? read_in_kernel(*this, name, *binding->value) : *binding->value;
  }
  if (owner->parent != nullptr) {
    throw raised(owner == frame ? "UnboundLocalError" : "NameError",
                 fmt::format("the local variable '{}' is read before it is given a value", name));
  }
  if (const auto found = unbound_name(*frame->module, name)) return *found;
  throw undefined(*this, name);
}

const Value* Evaluator::own_value(std::string_view name) {
  const Binding* binding = frame_to_bind(frame, name)->find(name);
  return binding != nullptr && binding->value ? &*binding->value : nullptr;
}

void Evaluator::store(Frame& owner, std::string_view name, const std::optional<Value>& value) {
  Binding& binding = owner.entry(name);
  if (binding.is_watched || owner.is_watched) unseen->note_change(binding.value.has_value());
  binding.value = value;
  binding.made_at = clock;
  if (owner.defined_class == nullptr) return;
  NamedValues& members = owner.defined_class->members;
  charge(std::ssize(members) / 16);
  if (value) return set_named(members, name, *value);
  std::erase_if(members, [&](const auto& member) { return member.first == name; });
}

void Evaluator::bind(std::string_view name, const std::optional<Value>& value) {
  Frame& owner = *frame_to_bind(frame, name);
  if (owner.parent == nullptr && !owner.module->host_names.is_none())
    throw fail("a kernel cannot assign to '{}', which belongs to the Python around it", name);
  if (trace == nullptr || note_rebinding_in_kernel(*this, owner, name, value)) store(owner, name, value);
}

}  // namespace tilec::script
