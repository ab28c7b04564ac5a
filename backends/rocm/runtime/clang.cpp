#include "backends/rocm/runtime/clang.h"

#include <cstdlib>

#include "src/runtime/file_identity.h"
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

/// Kernel files carry flags that were written for nvcc. These mean the same to Clang.
bool suits_clang(const std::string& flag) {
  const auto starts = [&](const char* prefix) { return flag.starts_with(prefix); };
  return starts("-D") || starts("-U") || starts("-m") || (starts("-f") && !starts("-ftz") && !starts("-fmad"));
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
    return clang + file_identity(clang);
  } catch (const Unavailable&) {
    return {};
  }
}

std::string compile_with_clang(const std::string& source, const PassContext& context, Artifact artifact) {
  const std::string clang = find_clang();
  const TemporaryFolder folder;
  write_file_atomically(folder / "kernel.hip", source);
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
                                 "-fno-strict-aliasing"};
  if (artifact == Artifact::Assembly) words.emplace_back("-S");
  if (context.enabled("tl.enable_fast_math"))
    words.insert(words.end(), {"-fapprox-func", "-fgpu-flush-denormals-to-zero"});
  for (const std::string& flag : context.compile_flags) {
    const bool is_operand = words.back() == "-mllvm" || words.back() == "-D" || words.back() == "-U";
    if (is_operand || suits_clang(flag)) words.push_back(flag);
  }
  words.insert(words.end(), {folder / "kernel.hip", "-o", folder / "output"});
  Process compiler(words, folder / "errors");
  if (compiler.wait() == 0) return read_file(folder / "output");
  if (const std::string lack = lack_in(compiler.errors(), context.target); !lack.empty())
    throw Unavailable(fmt::format("'{}' {}; {}", clang, lack, kRemedy));
  throw error({}, "Clang refused the generated source or its flags:\n{}", compiler.errors());
}

}  // namespace tilec::rocm
