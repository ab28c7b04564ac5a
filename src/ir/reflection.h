#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tilec/ir/object.h"

namespace tilec {

/// The value of a field that is not a node. Types and ops are given by name, other enumerations by number, and
/// layouts as lists of numbers.
using Datum = std::variant<int64_t, double, std::string, std::vector<int64_t>>;

/// One field of a node type, with access that does not need the type.
struct Field {
  enum class Shape : uint8_t {
    Data,  ///< a Datum
    One,   ///< one child, perhaps null
    List,  ///< any number of children
    Map,   ///< children that alternate: a key (a StringImm or a Var), then its value
  };

  std::string_view name;
  FieldRole role = FieldRole::Plain;
  Shape shape = Shape::Data;

  size_t (*size)(const Node& node) = nullptr;
  const Object& (*child)(const Node& node, size_t index) = nullptr;
  /// Throws InternalError if a child is of the wrong type.
  void (*set_children)(Node& node, std::span<const Object> children) = nullptr;

  Datum (*datum)(const Node& node) = nullptr;
  /// Throws InternalError or std::invalid_argument if the datum does not fit the field.
  void (*set_datum)(Node& node, const Datum& datum) = nullptr;
};

struct NodeType {
  std::string_view name;
  std::vector<Field> fields;
  /// A node that may still be changed: a copy of `original`, or all defaults if that is null.
  std::unique_ptr<Node> (*draft)(const Node* original) = nullptr;
};

const NodeType& node_type(NodeKind kind);
std::span<const NodeType> all_node_types();

/// Makes a draft immutable.
Object finish(std::unique_ptr<Node> draft);

inline bool may_be_null(const Field& field) {
  constexpr std::string_view kOptional[] = {"barrier", "else_case", "metadata", "multicast", "padding", "result"};
  return std::ranges::count(kOptional, field.name) > 0;
}

}  // namespace tilec
