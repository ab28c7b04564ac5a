// What the kernel cache holds, and under which keys.
#include "src/driver/cache.h"

#include "src/driver/cache_folder.h"
#include "src/driver/extensions.h"
#include "src/driver/lowering.h"
#include "src/support/errors.h"
#include "src/support/platform.h"
#include "tilec/ir/json.h"
#include "tilec/ir/rewrite.h"
#include "tilec/ir/verifier.h"
#include "tilec/pass/tracing.h"

namespace tilec {
namespace {

/// The notes of the loaded object that holds this function, if it is the one that `info` describes.
/// Parts are written with their sizes, so that no two lists of them give one key.
class Key {
 public:
  void add(std::string_view part) { text_ += fmt::format("{}:{}\n", part.size(), part); }
  void add(const std::vector<std::string>& parts) {
    add(std::to_string(parts.size()));
    for (const std::string& part : parts) add(part);
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

Key key_of_settings(std::string_view kind, const std::string& toolchain, const PassContext& context) {
  const auto& [name, arch, warp_size, max_threads, shared_bytes, vector_bytes, processors, barriers, features] =
      context.target;
  Key key;
  key.add({std::string(kind), build_identity(), toolchain, name, arch});
  key.add(fmt::format("{} {} {} {} {} {}", warp_size, max_threads, shared_bytes, vector_bytes, processors, barriers));
  key.add(features);
  key.add(save_json(Dict({context.configs})));
  key.add(context.compile_flags);
  return key;
}

/// Of the spans, only those of assertions reach the binary.
void add_program(const Module& module, Key& key) {
  key.add(save_json(module));
  for_each<Assert>(module, [&](const Assert&, const Object& check) {
    const std::string place = check.span().str();
    key.add(place.substr(place.rfind('/') + 1));
  });
}

/// Someone is watching the compilation or changing it by hand, so it has to take place.
bool bypasses_cache(const CompileOptions& options) {
  return !options.use_cache || options.verify || !options.instruments.empty() || pass_diff_hook() != nullptr ||
         !environment("TILEC_EDIT_SOURCE").empty();
}

/// Whether the toolchain might read a header of the user's, whose text no key holds.
bool may_include_headers(const Module& module, const PassContext& context) {
  const auto includes = [](const std::string& text) { return text.find("include") != std::string::npos; };
  bool found = std::ranges::any_of(context.compile_flags, includes);
  for_each<Launch>(module, [&](const Launch& launch, const Object&) { found = found || includes(launch.prelude); });
  return found;
}

BuiltModule build_afresh(const Module& module, const Target& target, const CompileOptions& options,
                         const std::function<void()>& before_binary) {
  const Lowering lowering(module, target, options);
  before_binary();
  return {lowering.module(), lowering.assumes(), lowering.build(Artifact::Binary)};
}

std::optional<BuiltModule> find_program(const CacheFolder& cache, const Key& key) {
  const std::optional<CacheFolder::Fields> fields = cache.find(key.text());
  if (!fields) return std::nullopt;
  try {
    return BuiltModule{downcast<Module>(load_json(fields->at(0))), !fields->at(1).empty(), fields->at(2)};
  } catch (const Diagnostic&) {
    return std::nullopt;
  }
}

/// Nothing is known of what foreign code does to a program, so the passes run and the generated source is the key.
BuiltModule build_by_source(const CacheFolder& cache, Key key, const Lowering& lowering) {
  key.add(lowering.source());
  if (const auto fields = cache.find(key.text())) return {lowering.module(), lowering.assumes(), fields->at(0)};
  BuiltModule built{lowering.module(), lowering.assumes(), lowering.build(Artifact::Binary)};
  cache.store(key.text(), {built.binary});
  return built;
}

}  // namespace

BuiltModule build_with_cache(const Module& module, const Target& target, const CompileOptions& options,
                             const std::function<void()>& before_binary) {
  const PassContext context = context_for(module, target, options);
  // No key holds the lines of the file either.
  const bool bypasses =
      bypasses_cache(options) || may_include_headers(module, context) || wants_line_directives(context);
  const std::string toolchain = bypasses ? "" : backend_of(target).toolchain_identity();
  const std::optional<CacheFolder> cache = toolchain.empty() ? std::nullopt : CacheFolder::from_environment();
  if (!cache) return build_afresh(module, target, options, before_binary);

  if (is_extended() || !options.insert_passes.empty()) {
    const Lowering lowering(module, target, options);
    before_binary();
    return build_by_source(*cache, key_of_settings("source", toolchain, context), lowering);
  }
  Key key = key_of_settings("program", toolchain, context);
  key.add(options.skip_passes);
  add_program(module, key);
  if (std::optional<BuiltModule> known = find_program(*cache, key)) {
    before_binary();
    return std::move(*known);
  }
  BuiltModule built = build_afresh(module, target, options, before_binary);
  cache->store(key.text(), {save_json(built.lowered), built.assumes ? "assumes" : "", built.binary});
  return built;
}

std::string build(const Module& module, Artifact artifact, const CompileOptions& options) {
  const Target target = target_for(options);
  check_options(module, target, options);
  if (artifact != Artifact::Binary) return Lowering(module, target, options).build(artifact);
  verify(module);
  return build_with_cache(module, target, options).binary;
}

}  // namespace tilec
