#include "src/pass/context.h"

#include "src/support/errors.h"
#include "src/support/pass_options.h"
#include "src/support/shell_words.h"
#include "tilec/pass/manager.h"

namespace tilec {
namespace {

constexpr const char* kDeviceFlagsOption = "tl.device_compile_flags";

void add_configs(const Attrs& configs, PassContext& context) {
  for (const auto& config : configs) {
    const std::string& key = Attrs::name_of(config);
    if (!is_pass_option(key)) throw UsageError(no_such_pass_option(key));
    context.configs.set(key, config.second);
    context.configs.set(std::string(stored_spelling(key)), config.second);
  }
}

void add_flags(const std::string& text, PassContext& context) {
  const std::optional<std::vector<std::string>> words = split_as_shell(text);
  if (!words) throw UsageError(fmt::format("the compile flags `{}` end inside a quote or an escape", text));
  std::ranges::copy(*words, std::back_inserter(context.compile_flags));
}

/// `flags` is null, a string or a list of them.
void add_flags(const Object& flags, std::string_view name, PassContext& context) {
  if (!flags) return;
  const auto* list = flags.as<ListNode>();
  for (const Object& item : list != nullptr ? list->items : std::vector{flags}) {
    if (item.as<StringImm>() == nullptr) throw UsageError(fmt::format("{} must hold strings", name));
    add_flags(item.as<StringImm>()->value, context);
  }
}

}  // namespace

PassContext make_pass_context(const Module& module, Target target, const Attrs& configs,
                              const std::vector<std::string>& flags) {
  PassContext context{.target = std::move(target)};
  const PrimFunc entry = entry_of(module);
  if (!entry) throw error(module.span(), "the module has no function '{}'", module->entry);
  const Object callers_device_flags = configs.get(kDeviceFlagsOption);
  try {
    if (const Dict own = downcast<Dict>(entry->attrs.get(kPassConfigsAttr))) add_configs(own->items, context);
    if (!callers_device_flags) add_flags(context.configs.get(kDeviceFlagsOption), kDeviceFlagsOption, context);
    add_flags(entry->attrs.get(kCompileFlagsAttr), kCompileFlagsAttr, context);
  } catch (const UsageError& mistake) {
    throw Diagnostic(entry.span(), mistake.what());
  }
  add_configs(configs, context);
  add_flags(callers_device_flags, kDeviceFlagsOption, context);
  for (const std::string& text : flags) add_flags(text, context);
  return context;
}

PassContext make_pass_context(const Module& module, Target target) {
  return make_pass_context(module, std::move(target), {}, {});
}

}  // namespace tilec
