#include <filesystem>

#include "src/support/errors.h"
#include "src/support/files.h"
#include "tilec/backends/common/plan_json.h"
#include "tilec/driver/es_module.h"
#include "tilec/ir/json.h"
#include "tilec/ir/printer.h"
#include "tools/tilec/common.h"

namespace tilec::cli {
namespace {

std::string produce(const std::string& kind, const Module& module, const CompileOptions& options) {
  if (kind == "ir") return to_script(module);
  if (kind == "json") return save_json(module);
  if (kind == "lowered") return to_script(lower(module, options));
  if (kind == "source") return emit_source(module, options);
  if (kind == "plan") return plan_json(lower(module, options), resolve_target(options.target));
  return build(module, kind == "asm" ? Artifact::Assembly : Artifact::Binary, options);
}

void write_object(const Options& options, const Module& module, const CompileOptions& how) {
  const std::string header = std::filesystem::path(options.output).replace_extension(".h");
  if (header == options.output || options.output == "-") {
    throw UsageError("--emit object needs -o FILE.o, and writes FILE.h beside it");
  }
  const ObjectFile built = build_object(module, options.function, how);
  write_file_atomically(header, built.header);
  write_file_atomically(options.output, built.object);
}

void write_es_module(const Options& options, const Module& module, const CompileOptions& how) {
  std::filesystem::path types = options.output;
  if (types.extension() != ".js" && types.extension() != ".mjs")
    throw UsageError("--emit module needs -o FILE.js or FILE.mjs, and writes the TypeScript types beside it");
  const EsModule built = build_es_module(module, how);
  write_file_atomically(types.replace_extension(types.extension() == ".js" ? ".d.ts" : ".d.mts"), built.types);
  write_file_atomically(options.output, built.script);
}

std::string as_make_word(const std::string& path) {
  std::string word;
  for (const char c : path) {
    if (c == ' ' || c == '#') word += '\\';
    word.append(c == '$' ? 2 : 1, c);
  }
  return word;
}

void write_depfile(const Options& options, const std::vector<std::string>& files_read) {
  std::string rule = as_make_word(options.output) + ":";
  for (const std::string& file : files_read) rule += " \\\n  " + as_make_word(file);
  for (const std::string& plugin : options.plugins) rule += " \\\n  " + as_make_word(plugin);
  if (!options.records.empty()) rule += " \\\n  " + as_make_word(options.records);
  write_file_atomically(options.depfile, rule + "\n");
}

}  // namespace

ExitStatus compile_command(const Options& options) {
  if (options.output.empty() && (options.emit == "binary" || options.emit == "object")) {
    throw UsageError(fmt::format("--emit {} needs -o FILE", options.emit));
  }
  if (options.output.empty() && !options.depfile.empty()) throw UsageError("--depfile needs -o FILE");
  if (!options.function.empty() && options.emit != "object") throw UsageError("--name is for --emit object");
  Target target = prepare(options);
  if (options.emit == "module" && options.target == "webgpu") target = resolve_target(kEsModuleTarget);
  std::vector<std::string> files_read;
  const Module module = load_kernel(options, target, {}, &files_read);
  if (options.emit == "object") {
    write_object(options, module, compile_options(options, target));
  } else if (options.emit == "module") {
    write_es_module(options, module, compile_options(options, target));
  } else {
    write_output(options, produce(options.emit, module, compile_options(options, target)));
  }
  // Tilec does not launch Metal kernels, so their source is of no use without the plan.
  std::filesystem::path written = options.output;
  if (target.kind == "metal" && options.emit == "source" && written.extension() == ".metal")
    write_file_atomically(written.replace_extension(".plan.json"),
                          produce("plan", module, compile_options(options, target)));
  if (!options.depfile.empty()) write_depfile(options, files_read);
  return kDone;
}

}  // namespace tilec::cli
