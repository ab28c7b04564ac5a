#include "src/runtime/toolchain_flags.h"

#include <algorithm>

namespace tilec {
namespace {

/// The options whose value may be the next word.
constexpr std::string_view kTakeValues[] = {"D",
                                            "U",
                                            "I",
                                            "O",
                                            "Werror",
                                            "Xclang",
                                            "Xcompiler",
                                            "Xcudafe",
                                            "Xlinker",
                                            "Xnvlink",
                                            "Xptxas",
                                            "arch",
                                            "ccbin",
                                            "compiler-options",
                                            "define-macro",
                                            "diag-error",
                                            "diag-suppress",
                                            "diag-warn",
                                            "fmad",
                                            "ftz",
                                            "gencode",
                                            "gpu-architecture",
                                            "include",
                                            "include-path",
                                            "isystem",
                                            "linker-options",
                                            "maxrregcount",
                                            "mllvm",
                                            "optimize",
                                            "pre-include",
                                            "prec-div",
                                            "prec-sqrt",
                                            "ptxas-options",
                                            "std",
                                            "undefine-macro"};
constexpr std::string_view kForHost[] = {"O",       "optimize",       "Xcompiler", "compiler-options",
                                         "Xlinker", "linker-options", "ccbin",     "g"};
constexpr std::string_view kOfArithmetic[] = {"use_fast_math", "ftz",        "fmad",         "prec-div",
                                              "prec-sqrt",     "ffast-math", "ffp-contract", "Ofast"};

/// The length of an option such as -D, whose value follows with nothing between; else 0.
size_t short_option_in(std::string_view word) {
  const bool is_level = word.size() == 3 && word.starts_with("-O") && word[2] >= '0' && word[2] <= '9';
  return is_level || word.starts_with("-D") || word.starts_with("-U") || word.starts_with("-I") ? 2 : 0;
}

template <size_t kCount>
bool is_among(const ToolchainFlag& flag, const std::string_view (&options)[kCount]) {
  return std::ranges::any_of(options, [&](std::string_view option) { return flag.is(option); });
}

}  // namespace

std::string ToolchainFlag::joined() const { return name + (value.empty() || name.size() == 2 ? "" : "=") + value; }

bool ToolchainFlag::is(std::string_view option) const {
  return name.starts_with('-') && std::string_view(name).substr(name.starts_with("--") ? 2 : 1) == option;
}

bool ToolchainFlag::is_for_host() const {
  return is_among(*this, kForHost) || name.starts_with("-W") || is("Werror") || name.starts_with("--expt-");
}

bool ToolchainFlag::changes_arithmetic() const { return is_among(*this, kOfArithmetic); }

std::vector<ToolchainFlag> parse_flags(const std::vector<std::string>& words) {
  std::vector<ToolchainFlag> flags;
  for (size_t n = 0; n < words.size(); ++n) {
    const std::string& word = words[n];
    const size_t length = short_option_in(word);
    const size_t end = length > 0 ? length : std::min(word.find('='), word.size());
    ToolchainFlag flag{word.substr(0, end), word.substr(length > 0 ? end : std::min(end + 1, word.size()))};
    // GCC's -Werror has no value, and nvcc's has one.
    const bool has_next = n + 1 < words.size() && !(flag.is("Werror") && words[n + 1].starts_with('-'));
    if (end == word.size() && has_next && is_among(flag, kTakeValues)) flag.value = words[++n];
    if (!word.empty()) flags.push_back(std::move(flag));
  }
  return flags;
}

}  // namespace tilec
