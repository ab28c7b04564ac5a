// Ahead-of-time objects: a kernel's binaries, and generated C that checks the arguments and launches them.
#include "backends/common/identifiers.h"
#include "src/driver/cache.h"
#include "src/driver/lowering.h"
#include "src/driver/object_source.h"
#include "src/runtime/host_code.h"
#include "src/support/errors.h"
#include "src/support/files.h"
#include "src/support/process.h"
#include "tilec/ir/verifier.h"

namespace tilec {
namespace {

/// Device functions are named after the entry, so this keeps those of different objects apart.
Module with_entry_named(const Module& module, const std::string& name) {
  if (module->functions.get(name)) return module;
  ModuleNode renamed{.entry = name};
  for (const auto& entry : module->functions) {
    const std::string& old_name = NameMap<PrimFunc>::name_of(entry);
    renamed.functions.set(old_name == module->entry ? name : old_name, entry.second);
  }
  return Module(std::move(renamed), module.span());
}

/// The version that assumes nothing, unless the kernel cannot do without the assumptions.
std::optional<BuiltModule> build_general(const Module& module, const Target& target, const CompileOptions& options) {
  try {
    return build_with_cache(with_entry_named(module, module->entry + "_general"), target, without_assumptions(options));
  } catch (const Diagnostic&) {
    return std::nullopt;
  }
}

void require_same_signature(const std::vector<Parameter>& declared, const LaunchPlan& plan) {
  const auto same = [](const Parameter& a, const Parameter& b) {
    return a.name == b.name && a.var.dtype() == b.var.dtype();
  };
  if (!std::ranges::equal(declared, c_parameters(plan.parameters), same)) {
    throw internal_error("a pass has changed the kernel's parameters or run-time sizes");
  }
}

class CCompiler {
 public:
  /// Gives one object that holds the compiled source and `objects`.
  std::string compile(const std::string& source, std::vector<std::string> flags,
                      const std::vector<std::string>& objects) const {
    write_file_atomically(folder_ / "launch.c", source);
    flags.insert(flags.end(), {"-O2", "-std=gnu11", "-fPIC", "-fwrapv", "-ffp-contract=off", "-fno-ident", "-w", "-c",
                               "-x", "c", folder_ / "launch.c", "-o", folder_ / "launch.o"});
    run(flags);
    if (objects.empty()) return read_file(folder_ / "launch.o");
    std::vector<std::string> link{"-r", "-nostdlib", "-o", folder_ / "whole.o", folder_ / "launch.o"};
    for (size_t n = 0; n < objects.size(); ++n) {
      link.push_back(folder_ / fmt::format("kernel{}.o", n));
      write_file_atomically(link.back(), objects[n]);
    }
    run(link);
    return read_file(folder_ / "whole.o");
  }

 private:
  void run(const std::vector<std::string>& arguments) const {
    std::vector<std::string> words{"/bin/sh", "-c", R"(exec ${CC:-cc} "$@")", "sh"};
    words.insert(words.end(), arguments.begin(), arguments.end());
    Process compiler(words, folder_ / "errors");
    if (compiler.wait() == 0) return;
    throw Unavailable(fmt::format("an object file needs a C compiler for the target's processor, as cc or in CC:\n{}",
                                  compiler.errors()));
  }

  TemporaryFolder folder_;
};

}  // namespace

ObjectFile build_object(const Module& module, const std::string& function, const CompileOptions& options) {
  const Target target = target_for(options);
  const auto* support = dynamic_cast<const ObjectSupport*>(&backend_of(target));
  if (support == nullptr) {
    throw UsageError(fmt::format("object files are made for cpu, cuda and rocm, not for {}", target.kind));
  }
  verify(module);
  check_options(module, target, options);
  const std::string name = c_identifier(function.empty() ? module->entry : function);
  if (!function.empty() && name != function) {
    throw UsageError(fmt::format("'{}' cannot be the name of a C function; '{}' can", function, name));
  }
  const Module named = with_entry_named(module, name);
  std::vector<BuiltModule> versions{build_with_cache(named, target, options)};
  if (versions.front().assumes) {
    if (auto general = build_general(named, target, options)) versions.push_back(std::move(*general));
  }

  const std::vector<Parameter> parameters = c_parameters(parameters_of(module));
  std::string source = HostExpressions::prelude() + support->c_runtime(target) + c_helpers();
  std::vector<std::string> plans;
  std::vector<std::string> objects;
  for (const BuiltModule& version : versions) {
    const LaunchPlan plan = make_launch_plan(version.lowered);
    require_same_signature(parameters, plan);
    plans.push_back(fmt::format("tl_plan{}", plans.size()));
    const ObjectSupport::Launchers launchers = support->c_launchers(plan, version.binary, plans.back());
    source += launchers.source + c_plan(plan, plans.back());
    if (!launchers.object.empty()) objects.push_back(launchers.object);
  }
  source += c_entry(name, parameters, plans);
  return {CCompiler().compile(source, support->c_flags(), objects), c_header(name, parameters, target)};
}

}  // namespace tilec
