#include "tools/tilec/common.h"

#include "src/support/errors.h"
#include "src/support/files.h"

namespace tilec::cli {

std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view option) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos) {
    throw UsageError(fmt::format("{} takes NAME=VALUE, not '{}'", option, text));
  }
  return {text.substr(0, equals), text.substr(equals + 1)};
}

Target prepare(const Options& options) {
  for (const std::string& plugin : options.plugins) load_plugin(plugin);
  return resolve_target(options.target);
}

LoadOptions load_options(const Options& options) {
  LoadOptions load{.kernel = options.kernel, .include_dirs = options.import_paths};
  for (const std::string& define : options.defines) load.defines.push_back(split_assignment(define, "-D"));
  return load;
}

Module load_kernel(const Options& options, const Target& target, const Inputs& inputs,
                   std::vector<std::string>* files_read) {
  LoadOptions load = load_options(options);
  load.target = target;
  if (!options.records.empty()) std::ranges::copy(recorded_defines(options, inputs), std::back_inserter(load.defines));
  for (const auto& [name, input] : inputs) {
    if (const auto* tensor = std::get_if<Tensor>(&input)) load.inputs[name] = {tensor->dtype(), tensor->shape()};
  }
  const Loaded loaded = options.host.load(options.file, load);
  for (const std::string& warning : loaded.warnings) fmt::print(stderr, "{}\n", warning);
  if (files_read != nullptr) *files_read = loaded.files_read;
  return loaded.module;
}

CompileOptions compile_options(const Options& options, const Target& target) {
  // "auto" is settled by now. Any other name is kept, since a bare kind lets the back end look at its device.
  CompileOptions result{.target = options.target == "auto" ? target.kind : options.target,
                        .skip_passes = options.skip_passes,
                        .insert_passes = options.insert_passes,
                        .verify = options.verify,
                        .use_cache = !options.no_cache};
  result.engine = options.engine == "ref" ? Engine::Ref : options.engine == "sim" ? Engine::Sim : Engine::Native;
  result.interpreter.max_steps = options.max_steps;
  result.interpreter.print = [](std::string_view line) { fmt::print("{}\n", line); };
  result.warn = [](const std::string& warning) { fmt::print(stderr, "{}\n", warning); };
  return result;
}

void write_output(const Options& options, std::string_view content) {
  if (options.output.empty() || options.output == "-") {
    std::fwrite(content.data(), 1, content.size(), stdout);
  } else {
    write_file_atomically(options.output, content);
  }
}

}  // namespace tilec::cli
