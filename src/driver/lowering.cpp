#include "src/driver/lowering.h"

#include <cstdlib>
#include <filesystem>

#include "src/pass/context.h"
#include "src/pass/origin_marks.h"
#include "src/runtime/toolchain_flags.h"
#include "src/support/errors.h"
#include "src/support/files.h"
#include "src/support/hash.h"
#include "tilec/pass/registry.h"
#include "tilec/pass/tracing.h"

namespace tilec {
namespace {

/// TileLang's names for targets, and the kinds that they stand for.
constexpr std::pair<std::string_view, std::string_view> kKinds[] = {
    {"cpu", "cpu"},   {"llvm", "cpu"}, {"c", "cpu"},       {"cuda", "cuda"},
    {"rocm", "rocm"}, {"hip", "rocm"}, {"metal", "metal"}, {"webgpu", "webgpu"},
};

bool has_device(const Backend& backend) {
  try {
    return backend.open_device() != nullptr;
  } catch (const Unavailable&) {
    return false;
  }
}

/// With TILEC_EDIT_SOURCE set, generated source is saved in that folder, and a file that is there already is used
/// instead. Its name has the hash of the generated text, so an edit never reaches another kernel or version.
std::string as_edited(std::string source, const std::string& kernel, const Target& target) {
  const std::string folder = environment("TILEC_EDIT_SOURCE");
  if (folder.empty()) return source;
  std::string name = kernel.substr(0, 64);
  std::ranges::replace(name, '/', '_');
  const std::string path = fmt::format("{}/{}_{:016x}.{}", folder, name, hash_bytes(source), target.kind);
  std::error_code reported_by_the_write;
  if (std::filesystem::exists(path, reported_by_the_write)) return read_file(path);
  std::filesystem::create_directories(folder, reported_by_the_write);
  write_file_atomically(path, source);
  return source;
}

Instruments with(Instruments instruments, std::shared_ptr<Instrument> more) {
  if (more) instruments.push_back(std::move(more));
  return instruments;
}

}  // namespace

std::string environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

Target resolve_target(std::string_view name) {
  initialize();
  if (name == "auto") {
    for (const Backend* backend : all_backends()) {
      // WebGPU may be a software driver, and it is never the fastest way to a GPU that has a back end of its own.
      if (backend->kind() != "cpu" && backend->kind() != "webgpu" && has_device(*backend)) return backend->target("");
    }
    name = "cpu";
  }
  const size_t colon = std::min(name.find(':'), name.size());
  const std::string_view arch = name.substr(std::min(colon + 1, name.size()));
  std::string_view kind = name.substr(0, colon);
  const auto* known = std::ranges::find(kKinds, kind, [](const auto& entry) { return entry.first; });
  if (known != std::end(kKinds)) kind = known->second;
  if (const Backend* backend = find_backend(kind)) return backend->target(arch);
  if (known != std::end(kKinds)) return {.kind = std::string(kind), .arch = std::string(arch)};
  throw UsageError(
      fmt::format("there is no target '{}'; the targets are auto, cpu, cuda, rocm, metal and webgpu", name));
}

Target target_for(const CompileOptions& options) {
  const Target target = resolve_target(options.target);
  const bool is_settled = options.device == 0 || options.target.find(':') != std::string::npos;
  return is_settled ? target : backend_of(target).target_at(options.device);
}

PassContext context_for(const Module& module, const Target& target, const CompileOptions& options) {
  PassContext context = make_pass_context(module, target, options.pass_configs, options.compile_flags);
  const bool wants_lines = context.enabled("tl.emit_line_directives") || environment("TILEC_LINE_INFO") == "1";
  if (target.kind == "cuda" && wants_lines) context.compile_flags.emplace_back("-lineinfo");
  return context;
}

void check_options(const Module& module, const Target& target, const CompileOptions& options) {
  const PassContext context = context_for(module, target, options);
  const bool takes_no_flags = target.kind == "cpu" || target.kind == "metal" || target.kind == "webgpu";
  if (!options.warn || options.engine != Engine::Native || !takes_no_flags) return;
  for (const ToolchainFlag& flag : parse_flags(context.compile_flags)) {
    if (!flag.changes_arithmetic()) continue;
    options.warn(format_message(entry_of(module).span(), "warning",
                                fmt::format("the flag {} has no effect on the {} target", flag.joined(), target.kind)));
  }
}

bool wants_line_directives(const PassContext& context) {
  const auto records_lines = [](const ToolchainFlag& flag) {
    return flag.is("lineinfo") || flag.is("generate-line-info") || flag.is("G");
  };
  return context.target.kind == "cuda" && std::ranges::any_of(parse_flags(context.compile_flags), records_lines);
}

CompileOptions without_assumptions(CompileOptions options) {
  options.skip_passes.emplace_back(kAssumptionsPass);
  options.instruments.clear();  // each observes one compilation
  return options;
}

const Backend& backend_of(const Target& target) {
  initialize();
  if (const Backend* backend = find_backend(target.kind)) return *backend;
  throw Unavailable(fmt::format("this build has no back end for '{}'; --engine ref needs none", target.kind));
}

std::optional<Hardware> hardware_of(const Target& target) {
  const auto* support = dynamic_cast<const CostSupport*>(&backend_of(target));
  return support != nullptr ? std::optional(support->hardware(target)) : std::nullopt;
}

std::vector<Pass> make_pipeline(const Target& target, const CompileOptions& options) {
  std::vector<Pass> pipeline = backend_of(target).pipeline(target);
  for (const std::string& request : options.insert_passes) {
    const size_t at = request.rfind('@');
    if (at == std::string::npos) throw UsageError(fmt::format("'{}' is not of the form NAME@AFTER", request));
    insert_pass(pipeline, make_pass(request.substr(0, at)), request.substr(at + 1));
  }
  for (auto name = options.skip_passes.begin(); name != options.skip_passes.end(); ++name) {
    if (std::find(options.skip_passes.begin(), name, *name) == name) skip_pass(pipeline, *name);
  }
  return pipeline;
}

Lowering::Lowering(const Module& module, const Target& target, const CompileOptions& options)
    : backend_(backend_of(target)),
      observer_(pass_diff_hook_writes_report() ? std::make_shared<cost::Observer>() : nullptr),
      manager_(with(options.instruments, observer_), options.verify),
      context_(context_for(module, target, options)),
      use_cache_(options.use_cache) {
  std::vector<Pass> pipeline = make_pipeline(target, options);
  if (module->functions.size() > 1 && entry_of(module)->form != Form::Tile) pipeline.clear();
  assumes_ = std::ranges::any_of(pipeline, [](const Pass& pass) { return is_called(pass, kAssumptionsPass); });
  module_ = manager_.run(module, pipeline, context_);
  if (!observer_) return;
  try {
    manager_.report_explanation(render_json(observer_->explain({.hardware = hardware_of(target)})));
  } catch (const Diagnostic&) {  // the host refuses the sizes that were made up, so the report has no costs
    manager_.report_explanation("");
  }
}

std::string Lowering::source() const {
  const bool has_directives = wants_line_directives(context_);
  PassContext marking = context_;
  marking.configs.set(kMarkOriginsConfig, Expr(1));
  const std::string marked = has_directives || pass_diff_hook() ? backend_.emit_source(module_, marking) : "";
  std::string text = has_directives ? with_line_directives(marked) : backend_.emit_source(module_, context_);
  manager_.report_source(marked.empty() ? text : marked);
  return text;
}

std::string Lowering::build(Artifact artifact) const {
  return backend_.build(as_edited(source(), module_->entry, context_.target), context_, {artifact, use_cache_});
}

Module lower(const Module& module, const CompileOptions& options) {
  return Lowering(module, target_for(options), options).module();
}

std::string emit_source(const Module& module, const CompileOptions& options) {
  const Target target = target_for(options);
  check_options(module, target, options);
  return Lowering(module, target, options).source();
}

}  // namespace tilec
