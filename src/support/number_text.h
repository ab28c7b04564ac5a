#pragma once

#include <charconv>
#include <cmath>
#include <optional>
#include <string_view>

namespace tilec {

/// The float or double nearest to a decimal number, "inf" or "nan", in any locale. One that is too large is an
/// infinity.
template <class Real = double>
std::optional<Real> nearest_real(std::string_view text);

/// Nothing unless all of the text is a number that the type can hold.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  if constexpr (std::is_floating_point_v<Number>) {
    const std::optional<Number> value = nearest_real<Number>(text);
    const bool overflows = value && std::isinf(*value) && text.find_first_of("iI") == std::string_view::npos;
    return overflows ? std::nullopt : value;
  } else {
    Number value{};
    const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
    return problem == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
  }
}

}  // namespace tilec
