#include "backends/common/identifiers.h"

#include <fmt/core.h>

namespace tilec {
namespace {

// Keywords of C++ and its GPU dialects, and the library names that generated code uses.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const consteval"
    " constexpr constinit const_cast continue decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator"
    " or or_eq private protected public register reinterpret_cast requires restrict return short signed sizeof static"
    " static_assert static_cast struct switch template this thread_local throw true try typedef typeid typename typeof"
    " union unsigned using virtual void volatile wchar_t while xor xor_eq main assert printf min max abs linux unix"
    " kernel device constant thread threadgroup vertex fragment half uint ushort uchar ulong uint2 uint4 size_t"
    " bfloat as_type threadgroup_imageblock ray_data object_data uint3 MAXFLOAT HUGE_VALF"
    " INT_MAX INT_MIN UINT_MAX FLT_MAX FLT_MIN FLT_EPSILON HALF_MAX HALF_MIN M_PI_F M_E_F M_LN2_F M_LOG2E_F"
    " threadIdx blockIdx blockDim gridDim warpSize NULL NAN INFINITY atomicAdd atomicMax atomicMin atomicAnd atomicOr"
    " atomicXor exp exp2 log log2 log10 log1p sqrt rsqrt tanh sin cos tan atan atan2 erf floor ceil trunc rint round "
    "pow"
    " fmod fma fabs fmin fmax copysign isnan isinf isfinite ";

bool is_reserved(std::string_view name) {
  const auto is_listed = [](std::string_view word) {
    return kReserved.find(fmt::format(" {} ", word)) != kReserved.npos;
  };
  const bool is_float_function = name.ends_with('f') && is_listed(name.substr(0, name.size() - 1));
  return is_listed(name) || is_float_function || name.ends_with("_t");
}

bool is_plain(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_'; }

}  // namespace

std::string c_identifier(std::string_view name) {
  std::string plain;
  for (const char c : name)
    plain += is_plain(c) ? std::string(1, c) : fmt::format("x{:02x}", static_cast<unsigned char>(c));
  // The emitters' own helpers start with "tl_", and the toolchains' with an underscore.
  const bool starts_badly = plain.empty() || plain[0] == '_' || plain[0] <= '9' || plain.starts_with("tl_");
  if (starts_badly) plain.insert(0, "v");
  return is_reserved(plain) ? plain + "_" : plain;
}

std::string c_string(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    const bool is_safe = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
    literal += is_safe ? std::string(1, c) : c == '\n' ? "\\n" : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return literal + '"';
}

const std::string& Identifiers::declare(const Object& node, std::string_view name) {
  const std::string stem = c_identifier(name);
  int suffix = live_suffixes_[stem]++;
  std::string unique = suffix == 0 ? stem : fmt::format("{}_{}", stem, suffix);
  while (!in_use_.insert(unique).second) unique = fmt::format("{}_{}", stem, ++suffix);
  declared_.emplace_back(unique, stem);
  return names_[node.get()] = unique;
}

void Identifiers::close_scope() {
  for (; declared_.size() > scope_starts_.back(); declared_.pop_back()) {
    in_use_.erase(declared_.back().first);
    --live_suffixes_[declared_.back().second];
  }
  scope_starts_.pop_back();
}

}  // namespace tilec
