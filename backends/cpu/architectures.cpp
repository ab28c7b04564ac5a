#include "backends/cpu/architectures.h"

#include "src/support/errors.h"

namespace tilec::cpu {
namespace {

constexpr const char* kX86 = "x86_64-unknown-linux-gnu";

/// Within a family, the best comes first.
constexpr Architecture kArchitectures[] = {
    {"x86-64-v4+dot", "avx512bf16", kX86, "x86-64-v4", 64, 32, 1 << 20, "halves fma masks dot_int16 dot_bfloat16",
     "+avx512bf16,+avx512vnni"},
    {"x86-64-v4", "avx512", kX86, "x86-64-v4", 64, 32, 1 << 20, "halves fma masks dot_int16"},
    {"x86-64-v3", "avx2", kX86, "x86-64-v3", 32, 16, 1 << 19, "halves fma dot_int16"},
    {"x86-64", "sse2", kX86, "x86-64", 16, 16, 1 << 18, "dot_int16"},
    {"aarch64", "neon", "aarch64-unknown-linux-gnu", "generic", 16, 32, 1 << 20, "halves fma"},
};

bool runs_here(const Architecture& architecture) {
#if defined(__x86_64__)
  if (architecture.name == "x86-64-v4+dot") {
    return __builtin_cpu_supports("x86-64-v4") != 0 && __builtin_cpu_supports("avx512bf16") != 0 &&
           __builtin_cpu_supports("avx512vnni") != 0;
  }
  if (architecture.name == "x86-64-v4") return __builtin_cpu_supports("x86-64-v4") != 0;
  if (architecture.name == "x86-64-v3") return __builtin_cpu_supports("x86-64-v3") != 0;
  return architecture.name == "x86-64";
#elif defined(__aarch64__)
  return architecture.name == "aarch64";
#else
  return false;
#endif
}

}  // namespace

const Architecture& find_architecture(std::string_view name) {
  std::string known;
  for (const Architecture& architecture : kArchitectures) {
    if (name.empty() ? runs_here(architecture) : name == architecture.name || name == architecture.alias) {
      return architecture;
    }
    known += fmt::format("{}{} ({})", known.empty() ? "" : ", ", architecture.name, architecture.alias);
  }
  if (name.empty()) return kArchitectures[0];  // the interpreter runs any of them
  throw UsageError(fmt::format("there is no CPU architecture '{}'; there are {}", name, known));
}

Target target_of(const Architecture& architecture) {
  return {.kind = "cpu", .arch = std::string(architecture.name), .vector_bytes = architecture.vector_bytes};
}

std::string marker_of(const Architecture& architecture) {
  return fmt::format("built by Tilec for <{}>", architecture.name);
}

void require_runs_here(const std::string& object) {
  for (const Architecture& architecture : kArchitectures) {
    if (runs_here(architecture) || object.find(marker_of(architecture)) == std::string::npos) continue;
    throw Unavailable(fmt::format("this processor cannot run code for cpu:{}; --engine sim can", architecture.name));
  }
}

}  // namespace tilec::cpu
