#include "tilec/pass/registry.h"

#include <map>
#include <mutex>

#include "src/support/errors.h"
#include "src/support/pass_options.h"

namespace tilec {
namespace {

using Makers = std::map<std::string, PassMaker, std::less<>>;

struct Registry {
  std::mutex mutex;
  Makers makers;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

/// A copy, so that a maker runs outside the lock and may use the registry itself.
Makers snapshot() {
  const std::scoped_lock lock(registry().mutex);
  return registry().makers;
}

std::string_view trim(std::string_view text, std::string_view characters = " ") {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

}  // namespace

void register_pass(std::string name, PassMaker make) {
  const std::scoped_lock lock(registry().mutex);
  const auto [entry, is_new] = registry().makers.try_emplace(std::move(name), std::move(make));
  if (!is_new) throw UsageError(fmt::format("a pass named '{}' is already registered", entry->first));
}

void register_pass(Pass pass) {
  std::string name = pass.name;
  register_pass(std::move(name), [pass = std::move(pass)](std::string_view argument) {
    if (!argument.empty()) throw UsageError(fmt::format("the pass {} takes no argument", pass.name));
    return pass;
  });
}

Pass make_pass(std::string_view spelling) {
  spelling = trim(spelling);
  const size_t open = spelling.find('(');
  std::string_view argument;
  if (open != std::string_view::npos) {
    if (!spelling.ends_with(')')) throw UsageError(fmt::format("'{}' lacks a closing parenthesis", spelling));
    argument = trim(spelling.substr(open + 1, spelling.size() - open - 2), " '\"");
  }
  const std::string_view name = trim(spelling.substr(0, open));
  const Makers makers = snapshot();
  const auto found = makers.find(name);
  if (found == makers.end()) throw UsageError(fmt::format("there is no pass '{}'; tilec opt --list lists them", name));
  return found->second(argument);
}

std::vector<Pass> make_passes(std::string_view list) {
  std::vector<Pass> passes;
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at <= list.size(); ++at) {
    if (at < list.size() && (list[at] != ',' || depth > 0)) {
      depth += static_cast<int>(list[at] == '(') - static_cast<int>(list[at] == ')');
      continue;
    }
    const std::string_view spelling = trim(list.substr(start, at - start));
    if (!spelling.empty()) passes.push_back(make_pass(spelling));
    start = at + 1;
  }
  return passes;
}

std::vector<Pass> all_passes() {
  std::vector<Pass> passes;
  for (const auto& [name, make] : snapshot()) passes.push_back(make(""));
  return passes;
}

size_t registered_pass_count() {
  const std::scoped_lock lock(registry().mutex);
  return registry().makers.size();
}

void register_pass_option(std::string key) { declare_pass_option(std::move(key)); }

}  // namespace tilec
