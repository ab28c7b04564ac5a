#include "src/support/number_text.h"

#include <clocale>
#include <cstdlib>
#include <locale>
#include <string>

namespace tilec {

// libc++ has no std::from_chars for floats before version 20.
template <class Real>
std::optional<Real> nearest_real(std::string_view text) {
  static const locale_t kPlain = newlocale(LC_ALL_MASK, "C", nullptr);
  if (text.empty() || text[0] == '+' || text.find_first_of("xX( \t\n\v\f\r") != std::string_view::npos)
    return std::nullopt;
  const std::string terminated(text);
  char* end = nullptr;
  Real value = 0;
  if constexpr (std::is_same_v<Real, float>) {
    value = strtof_l(terminated.c_str(), &end, kPlain);  // by way of a double it would round twice
  } else {
    value = strtod_l(terminated.c_str(), &end, kPlain);
  }
  return end == terminated.c_str() + terminated.size() ? std::optional(value) : std::nullopt;
}

template std::optional<float> nearest_real(std::string_view text);
template std::optional<double> nearest_real(std::string_view text);

}  // namespace tilec
