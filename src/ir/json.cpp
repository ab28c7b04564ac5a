#include "tilec/ir/json.h"

#include <cmath>
#include <unordered_map>

#include <nlohmann/json.hpp>

#include "src/ir/reflection.h"
#include "src/support/errors.h"
#include "src/support/startup.h"
#include "tilec/ir/op.h"

namespace tilec {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kFormat = "tilec-ir";
constexpr int kVersion = 1;

using Numbering = std::unordered_map<const Node*, size_t>;

/// JSON has no infinities and no NaN, so those are {"float": "inf"} and the like.
Json to_json(const Datum& datum) {
  const auto* real = std::get_if<double>(&datum);
  if (real != nullptr && !std::isfinite(*real))
    return {{"float", std::isnan(*real) ? "nan" : *real > 0 ? "inf" : "-inf"}};
  return std::visit([](const auto& value) { return Json(value); }, datum);
}

/// The library's own conversion would truncate a float.
int64_t to_integer(const Json& value) {
  if (!value.is_number_integer())
    throw internal_error("it has a {} where an integer belongs", value.is_number() ? "float" : value.type_name());
  return value.get<int64_t>();
}

std::vector<int64_t> to_integers(const Json& list) {
  std::vector<int64_t> integers;
  for (const Json& item : list.get_ref<const Json::array_t&>()) integers.push_back(to_integer(item));
  return integers;
}

Datum to_datum(const Json& value) {
  if (value.is_object()) return std::stod(value.at("float").get<std::string>());
  if (value.is_number_float()) return value.get<double>();
  if (value.is_string()) return value.get<std::string>();
  if (value.is_array()) return to_integers(value);
  return to_integer(value);
}

Json to_json(const Node& node, const Numbering& numbers) {
  const NodeType& type = node_type(node.kind);
  Json entry{{"node", type.name}};
  for (const Field& field : type.fields) {
    Json children = Json::array();
    for (size_t i = 0; i < field.size(node); ++i) {
      const Object& child = field.child(node, i);
      children.push_back(child ? Json(numbers.at(child.get())) : Json());
    }
    Json& value = entry[std::string(field.name)];
    value = field.shape == Field::Shape::Data  ? to_json(field.datum(node))
            : field.shape == Field::Shape::One ? children[0]
                                               : children;
  }
  return entry;
}

Object from_json(const Json& entry, const std::vector<Object>& earlier) {
  const auto types = all_node_types();
  const std::string name = entry.at("node").get<std::string>();
  const auto type = std::ranges::find(types, name, &NodeType::name);
  if (type == types.end()) throw internal_error("there is no node type '{}'", name);
  std::unique_ptr<Node> draft = type->draft(nullptr);
  for (const Field& field : type->fields) {
    const Json& value = entry.at(std::string(field.name));
    if (field.shape == Field::Shape::Data) {
      field.set_datum(*draft, to_datum(value));
      continue;
    }
    std::vector<Object> children;
    if (field.shape == Field::Shape::One) {
      children.push_back(value.is_null() && may_be_null(field) ? Object() : earlier.at(to_integer(value)));
    } else {
      for (const int64_t number : to_integers(value)) children.push_back(earlier.at(number));
    }
    field.set_children(*draft, children);
  }
  Object node = finish(std::move(draft));
  const auto* applied = node.as<Call>();
  if (applied == nullptr || applied->op->upgrade == nullptr) return node;
  return Expr(Call{applied->dtype, applied->op, applied->op->upgrade(applied->args)}, node.span());
}

}  // namespace

std::string save_json(const Object& root) {
  std::string nodes;
  Numbering numbers;
  std::vector<std::pair<const Node*, bool>> stack{{root.get(), false}};  // each with whether its children are done
  while (!stack.empty()) {
    const auto [node, is_ready] = stack.back();
    stack.pop_back();
    if (node == nullptr || numbers.contains(node)) continue;
    if (is_ready) {
      nodes +=
          (nodes.empty() ? "\n" : ",\n") + to_json(*node, numbers).dump(-1, ' ', false, Json::error_handler_t::replace);
      numbers.emplace(node, numbers.size());
      continue;
    }
    stack.emplace_back(node, true);
    const std::vector<Field>& fields = node_type(node->kind).fields;
    for (auto field = fields.rbegin(); field != fields.rend(); ++field) {
      for (size_t i = field->size(*node); i-- > 0;) stack.emplace_back(field->child(*node, i).get(), false);
    }
  }
  return fmt::format("{{\"format\": \"{}\", \"version\": {}, \"nodes\": [{}\n]}}\n", kFormat, kVersion, nodes);
}

Object load_json(std::string_view text) {
  require_builtins();

  std::vector<Object> nodes;
  try {
    const Json file = Json::parse(text);
    if (file.at("format").get<std::string>() != kFormat) throw internal_error("its format is not '{}'", kFormat);
    if (const int64_t version = to_integer(file.at("version")); version != kVersion) {
      throw internal_error("it has version {}, and this Tilec reads version {}", version, kVersion);
    }
    for (const Json& entry : file.at("nodes")) nodes.push_back(from_json(entry, nodes));
  } catch (const std::exception& failure) {
    throw error({}, "this is not IR as JSON{}: {}", nodes.empty() ? "" : fmt::format(" (at node {})", nodes.size()),
                failure.what());
  }
  return nodes.empty() ? Object() : nodes.back();
}

}  // namespace tilec
