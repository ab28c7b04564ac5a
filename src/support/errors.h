#pragma once

#include <fmt/core.h>

#include "tilec/support/error.h"

namespace tilec {

/// A diagnostic with a formatted message, to throw: `throw error(span, "...", name).help("...")`.
template <class... Args>
Diagnostic error(Span span, fmt::format_string<Args...> format, Args&&... args) {
  return {std::move(span), fmt::format(format, std::forward<Args>(args)...)};
}

template <class... Args>
InternalError internal_error(fmt::format_string<Args...> format, Args&&... args) {
  return InternalError(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tilec
