#include "tilec/pass/manager.h"

#include <unistd.h>

#include <chrono>
#include <filesystem>

#include "src/support/errors.h"
#include "src/support/files.h"
#include "src/support/shell_words.h"
#include "src/support/startup.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/verifier.h"
#include "tilec/pass/tracing.h"

namespace tilec {
namespace {

void require_form(const Pass& pass, const Module& module) {
  for (const auto& entry : module->functions) {
    const Form form = entry.second->form;
    if (pass.needs.empty() || std::ranges::count(pass.needs, form) > 0) continue;
    std::string needs;
    for (const Form needed : pass.needs) needs += (needs.empty() ? "" : " or ") + std::string(name_of(needed));
    throw error(entry.second.span(), "the pass {} needs {} form, but '{}' is in {} form", pass.name, needs,
                NameMap<PrimFunc>::name_of(entry), name_of(form));
  }
}

Module with_form(const Module& module, Form form, PassContext& context) {
  const auto mark = [form](const PrimFunc& func, PassContext&) {
    if (func->form == form) return func;
    PrimFuncNode marked = *func;
    marked.form = form;
    return PrimFunc(std::move(marked), func.span());
  };
  return on_each_function(mark)(module, context);
}

/// Says how to replay the failure, or why that cannot be done.
std::string save_reproducer(const Pass& pass, const Module& input, const Target& target) {
  try {
    const std::string text = to_script(input);
    std::string path = std::filesystem::temp_directory_path() / "tilec_reproducer_XXXXXX.tir";
    const int file = mkstemps(path.data(), std::size(".tir") - 1);
    if (file < 0) throw std::system_error(errno, std::generic_category(), path);
    close(file);
    write_file_atomically(path, text);
    std::vector<std::string> words{"tilec", "opt", path, "--target", target.str()};
    for (const std::string& plugin : loaded_plugins != nullptr ? loaded_plugins() : std::vector<std::string>())
      words.insert(words.end(), {"--plugin", plugin});
    return fmt::format("to replay it: {} --passes {}", join_for_shell(words), quoted_for_shell(pass.name));
  } catch (const std::exception& failure) {
    return fmt::format("no reproducer was saved: {}", failure.what());
  }
}

bool is_for_the_user(const std::exception& failure) {
  return dynamic_cast<const Diagnostic*>(&failure) != nullptr || dynamic_cast<const UsageError*>(&failure) != nullptr ||
         dynamic_cast<const Unavailable*>(&failure) != nullptr;
}

void verify_result(const Module& module) {
  try {
    verify(module);
  } catch (const Diagnostic& breach) {
    throw InternalError(breach.what());
  }
}

[[noreturn]] void throw_not_in_pipeline(const std::vector<Pass>& pipeline, std::string_view name) {
  std::string names;
  for (const Pass& pass : pipeline) names += (names.empty() ? "" : ", ") + pass.name;
  throw UsageError(fmt::format("this target's pipeline has no pass '{}'; it has {}", name, names));
}

bool has_part(const Pass& pass, std::string_view name) { return std::ranges::count(pass.parts, name) > 0; }

}  // namespace

Module run_pass(const Pass& pass, const Module& input, PassContext& context) {
  require_form(pass, input);
  const Module output = pass.run(input, context);
  if (!output) throw InternalError("it gave no module");
  return pass.gives ? with_form(output, *pass.gives, context) : output;
}

PassManager::PassManager(Instruments instruments, bool verify) : instruments_(std::move(instruments)) {
  if (auto hook = pass_diff_hook()) instruments_.insert(instruments_.begin(), std::move(hook));
  verify_ = verify || !instruments_.empty();
}

Module PassManager::run(const Module& input, std::span<const Pass> passes, PassContext& context) const {
  verify(input);
  for (const auto& instrument : instruments_) instrument->start(input, context);
  Module module = input;
  for (const Pass& pass : passes) module = run_one(pass, module, context);
  for (const auto& instrument : instruments_) instrument->finish();
  return module;
}

Module PassManager::run_one(const Pass& pass, const Module& input, PassContext& context) const {
  for (const auto& instrument : instruments_) instrument->before(pass, input);
  const auto start = std::chrono::steady_clock::now();
  const auto result_with = [&](const Module& module) {
    const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
    return PassResult{module, std::exchange(context.remarks, {}), elapsed.count()};
  };
  PassResult result;
  try {
    result = result_with(run_pass(pass, input, context));
    if (verify_ && !result.module.same_as(input)) verify_result(result.module);
  } catch (const std::exception& failure) {
    if (!result.module) result = result_with(input);
    result.module = input;
    for (const auto& instrument : instruments_) instrument->failed(pass, result, failure.what());
    if (is_for_the_user(failure)) throw;
    throw internal_error("the pass {} failed: {}\n{}", pass.name, failure.what(),
                         save_reproducer(pass, input, context.target));
  }
  for (const auto& instrument : instruments_) instrument->after(pass, result);
  return result.module;
}

void PassManager::report_explanation(std::string_view json) const {
  for (const auto& instrument : instruments_) instrument->explained(json);
}

void PassManager::report_source(std::string_view source) const {
  for (const auto& instrument : instruments_) instrument->emitted(source);
}

bool is_called(const Pass& pass, std::string_view name) {
  return pass.name == name || std::string_view(pass.name).substr(0, pass.name.find('(')) == name;
}

void skip_pass(std::vector<Pass>& pipeline, std::string_view name) {
  if (const auto owner = std::ranges::find_if(pipeline, [&](const Pass& pass) { return has_part(pass, name); });
      owner != pipeline.end()) {
    owner->run = [run = owner->run, part = std::string(name)](const Module& module, PassContext& context) {
      context.skipped_parts.push_back(part);
      Module result = run(module, context);
      context.skipped_parts.pop_back();
      return result;
    };
    return;
  }
  const auto named = [&](const Pass& pass) { return is_called(pass, name); };
  if (std::ranges::none_of(pipeline, named)) throw_not_in_pipeline(pipeline, name);
  if (std::erase_if(pipeline, [&](const Pass& pass) { return named(pass) && pass.skippable; }) == 0) {
    throw UsageError(fmt::format("the pass {} is a required lowering and cannot be skipped", name));
  }
}

void insert_pass(std::vector<Pass>& pipeline, Pass pass, std::string_view after) {
  const auto place = std::ranges::find_if(
      pipeline, [&](const Pass& other) { return is_called(other, after) || has_part(other, after); });
  if (place == pipeline.end()) throw_not_in_pipeline(pipeline, after);
  pipeline.insert(place + 1, std::move(pass));
}

}  // namespace tilec
