#pragma once

#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tilec/ir/object.h"

namespace tilec {

/// A C identifier that no keyword or built-in has, as close to `name` as can be. Different names may give the same.
std::string c_identifier(std::string_view name);

/// A C string literal that holds exactly `text`.
std::string c_string(std::string_view text);

/// The names of variables and buffers in generated source. No name hides another.
class Identifiers {
 public:
  const std::string& declare(const Object& node, std::string_view name);
  /// Makes `node` go by the name of another.
  void alias(const Object& node, const Object& other) { names_[node.get()] = names_.at(other.get()); }
  const std::string& operator[](const Object& node) const { return names_.at(node.get()); }

  void open_scope() { scope_starts_.push_back(declared_.size()); }
  void close_scope();

 private:
  std::unordered_map<const Node*, std::string> names_;
  std::set<std::string> in_use_;
  std::unordered_map<std::string, int> live_suffixes_;
  std::vector<std::pair<std::string, std::string>> declared_;  ///< each name with its stem
  std::vector<size_t> scope_starts_;
};

}  // namespace tilec
