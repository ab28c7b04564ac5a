// Which calls the host makes, when the evaluator runs inside one.

#include "src/script/python/evaluator.h"

namespace tilec::script {
namespace {

/// Whether it is a name of the language, or a method of an object that one made.
bool is_of_language(Evaluator& ev, const Value& callee) {
  if (const auto* function = callee.as<Function>()) return function->closure->module->is_library;
  const auto* native = callee.as<Builtin>();
  if (native == nullptr) return callee.type_name() == "dtype";
  const size_t dot = native->name.find('.');
  if (dot == std::string::npos) return !builtin_name(ev, native->name);
  const std::string owner = native->name.substr(0, dot);
  return owner == "T" || owner == "tilelang" || owner == "tvm";
}

bool is_foreign(const Value& value) { return value.is<Foreign>(); }

}  // namespace

std::optional<Value> call_in_host(Evaluator& ev, const Value& callee, Invocation& call) {
  if (is_of_language(ev, callee)) {
    for (Value& argument : call.positional) argument = ev.plain(argument);
    for (auto& keyword : call.keywords) keyword.second = ev.plain(keyword.second);
    return std::nullopt;
  }
  if (!callee.is<Foreign>()) {
    const auto* native = callee.as<Builtin>();
    // Those that only iterate or count work on run-time values too, which the host's own would not.
    constexpr std::string_view kOwn[] = {"max", "min", "range", "sum", "super"};
    const bool is_builtin =
        native != nullptr && native->name.find('.') == std::string::npos && builtin_name(ev, native->name);
    if (!is_builtin || std::ranges::count(kOwn, native->name) > 0) return std::nullopt;
    const bool needs_host = native->name == "print" || std::ranges::any_of(call.positional, is_foreign);
    if (!needs_host) return std::nullopt;
  }
  Values keywords;
  for (const auto& [name, value] : call.keywords) keywords.push_back(ev.tuple({ev.text(name), value}));
  return ev.host->ask("call", {callee, ev.tuple(call.positional), ev.tuple(keywords)});
}

}  // namespace tilec::script
