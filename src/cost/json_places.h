#pragma once

#include <nlohmann/json.hpp>

#include "tilec/support/span.h"

namespace tilec {

/// Null for nowhere.
inline nlohmann::json place_json(const Span& span) {
  if (!span) return {};
  return {{"file", span.file()->path()}, {"line", span.line()}, {"column", span.column()}};
}

inline std::string dump_json(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace tilec
