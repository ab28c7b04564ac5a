#include "backends/rocm/runtime/clang.h"

#include <cstdlib>

#include "backends/rocm/runtime/device.h"
#include "src/runtime/file_identity.h"
#include "src/runtime/toolchain_flags.h"
#include "src/support/errors.h"
#include "src/support/files.h"
#include "src/support/process.h"

namespace tilec::rocm {
namespace {

constexpr const char* kRemedy =
    "install Clang and lld 19 or newer (20 for gfx950), or name a clang++ in TILEC_HIP_CLANG";

std::string find_clang() {
  if (const char* chosen = std::getenv("TILEC_HIP_CLANG"); chosen != nullptr && *chosen != '\0') {
    if (const auto path = find_program({chosen})) return *path;
    throw Unavailable(fmt::format("TILEC_HIP_CLANG names '{}', which is not a program", chosen));
  }
  const char* root = std::getenv("ROCM_PATH");
  const std::string bundled = fmt::format("{}/llvm/bin/clang++", root != nullptr ? root : "/opt/rocm");
  if (const auto path = find_program({"clang++-22", "clang++-21", "clang++-20", "clang++-19", bundled, "clang++"}))
    return *path;
  throw Unavailable(fmt::format("Clang, which builds code objects for AMD GPUs, is missing; {}", kRemedy));
}

/// Clang's own default follows its release: from 20 on it is 6, which ROCm loads only from 6.3 on. Every runtime from
/// 6.0 on loads version 5, and the earlier ones version 4.
std::string code_object_flag() {
  static const int runtime = runtime_major_version();
  return fmt::format("-mcode-object-version={}", runtime > 0 && runtime < 6 ? 4 : 5);
}

/// Options of nvcc that change no result and that Clang lacks.
constexpr std::string_view kOnlyForNvidia[] = {
    "Xptxas",   "ptxas-options",      "Xcudafe",   "Xnvlink",        "maxrregcount",
    "lineinfo", "generate-line-info", "G",         "device-debug",   "extra-device-vectorization",
    "restrict", "diag-suppress",      "diag-warn", "diag-error",     "std",
    "arch",     "gpu-architecture",   "gencode",   "extended-lambda"};

/// What a flag that was written for nvcc is to Clang. One that neither knows is Clang's to refuse.
std::vector<std::string> for_clang(const ToolchainFlag& flag) {
  const bool is_on = flag.value != "false";
  if (flag.is("use_fast_math")) return {"-fapprox-func", "-fgpu-flush-denormals-to-zero"};
  if (flag.is("ftz")) return {is_on ? "-fgpu-flush-denormals-to-zero" : "-fno-gpu-flush-denormals-to-zero"};
  if (flag.is("fmad")) return {is_on ? "-ffp-contract=fast" : "-ffp-contract=off"};
  if (flag.is("prec-div") || flag.is("prec-sqrt"))
    return {is_on ? "-fhip-fp32-correctly-rounded-divide-sqrt" : "-fno-hip-fp32-correctly-rounded-divide-sqrt"};
  if (flag.value.find("fmad=false") != std::string::npos && !flag.is("D")) return {"-ffp-contract=off"};  // for ptxas
  if (flag.is_for_host() ||
      std::ranges::any_of(kOnlyForNvidia, [&](std::string_view option) { return flag.is(option); }))
    return {};
  if (flag.is("define-macro")) return {"-D" + flag.value};
  if (flag.is("undefine-macro")) return {"-U" + flag.value};
  if (flag.is("include-path")) return {"-I" + flag.value};
  if (flag.is("pre-include")) return {"-include", flag.value};
  if (flag.is("mllvm") || flag.is("Xclang") || flag.is("include") || flag.is("isystem")) return {flag.name, flag.value};
  return {flag.joined()};
}

/// The source asks for contraction by a pragma, which would outweigh a flag that forbids it.
std::string contracted_as_in(const std::vector<std::string>& words, std::string source) {
  constexpr std::string_view kPragma = "#pragma clang fp contract(on)";
  const auto last = std::find_if(words.rbegin(), words.rend(),
                                 [](const std::string& word) { return word.starts_with("-ffp-contract="); });
  const size_t at = source.find(kPragma);
  if (last != words.rend() && last->ends_with("=off") && at != std::string::npos) source.erase(at, kPragma.size());
  return source;
}

/// What a failure says that the toolchain lacks, or nothing if the source is to blame.
std::string lack_in(const std::string& messages, const Target& target) {
  const auto says = [&](const char* words) { return messages.find(words) != std::string::npos; };
  if (says("Clang 19 or newer") || says("unknown argument: '--no-gpu")) return "is older than version 19";
  if (says("invalid target ID") || says("unsupported HIP gpu architecture")) return "is too old for " + target.arch;
  return says("posix_spawn failed") || says("doesn't exist") ? "has no lld to link with" : "";
}

}  // namespace

std::string clang_identity() {
  try {
    const std::string clang = find_clang();
    return clang + file_identity(clang) + code_object_flag();
  } catch (const Unavailable&) {
    return {};
  }
}

std::string compile_with_clang(const std::string& source, const PassContext& context, Artifact artifact) {
  const std::string clang = find_clang();
  const TemporaryFolder folder;
  // A fixed -cuid keeps the output independent of the folder's name. Views of a buffer may have other types.
  std::vector<std::string> words{clang,
                                 "-x",
                                 "hip",
                                 "--cuda-device-only",
                                 "-nogpuinc",
                                 "-nogpulib",
                                 "--no-gpu-bundle-output",
                                 "--offload-arch=" + context.target.arch,
                                 "-O3",
                                 "-std=c++17",
                                 "-cuid=tilec",
                                 "-fno-strict-aliasing",
                                 code_object_flag()};
  if (artifact == Artifact::Assembly) words.emplace_back("-S");
  std::vector<ToolchainFlag> flags = parse_flags(context.compile_flags);
  if (context.enabled("tl.enable_fast_math")) flags.insert(flags.begin(), {"--use_fast_math"});
  for (const ToolchainFlag& flag : flags) std::ranges::copy(for_clang(flag), std::back_inserter(words));
  write_file_atomically(folder / "kernel.hip", contracted_as_in(words, source));
  words.insert(words.end(), {folder / "kernel.hip", "-o", folder / "output"});
  Process compiler(words, folder / "errors");
  if (compiler.wait() == 0) return read_file(folder / "output");
  if (const std::string lack = lack_in(compiler.errors(), context.target); !lack.empty())
    throw Unavailable(fmt::format("'{}' {}; {}", clang, lack, kRemedy));
  throw error({}, "Clang refused the generated source or its flags:\n{}", compiler.errors());
}

}  // namespace tilec::rocm
