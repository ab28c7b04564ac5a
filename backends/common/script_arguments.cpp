#include "backends/common/script_arguments.h"

#include "src/support/errors.h"

namespace tilec {

NamedArguments::NamedArguments(std::string function, std::string_view parameters, const ScriptCall& call,
                               T::Builder& builder)
    : function_(std::move(function)), builder_(builder) {
  std::vector<std::string> names;
  while (!parameters.empty()) {
    names.emplace_back(parameters.substr(0, parameters.find(' ')));
    parameters.remove_prefix(std::min(names.back().size() + 1, parameters.size()));
  }
  if (call.positional.size() > names.size())
    throw error({}, "T.{} takes at most {} arguments, not {}", function_, names.size(), call.positional.size());
  for (size_t n = 0; n < call.positional.size(); ++n) given_.emplace(names[n], call.positional[n]);
  for (const auto& [name, argument] : call.keywords) {
    if (std::ranges::count(names, name) == 0) throw error({}, "T.{} has no parameter '{}'", function_, name);
    if (!given_.emplace(name, argument).second) throw error({}, "T.{} is given '{}' twice", function_, name);
  }
}

const ScriptArgument& NamedArguments::required(const std::string& name) const {
  if (!has(name)) throw error({}, "T.{} needs '{}'", function_, name);
  return given_.at(name);
}

Expr NamedArguments::value(const std::string& name) const {
  if (!required(name).value) throw error({}, "'{}' of T.{} must be a scalar", name, function_);
  return required(name).value;
}

const std::string& NamedArguments::text(const std::string& name) const {
  const auto* text = required(name).value.as<StringImm>();
  if (text == nullptr) throw error({}, "'{}' of T.{} must be a string", name, function_);
  return text->value;
}

Expr NamedArguments::place(const std::string& name) const {
  const ScriptArgument& argument = required(name);
  if (argument.value.as<Address>() != nullptr) return argument.value;
  if (!argument.tile) throw error({}, "'{}' of T.{} must be a place in a buffer", name, function_);
  return {Address{argument.tile->buffer(), argument.tile->region->mins}, builder_.span()};
}

Expr NamedArguments::element_of(const std::string& name, const Expr& offset, std::optional<DType> dtype) const {
  const ScriptArgument& argument = required(name);
  if (!argument.tile || argument.tile->kind != T::Tile::Kind::Whole)
    throw error({}, "'{}' of T.{} must be a buffer or its .data", name, function_);
  if (!is_int(offset.dtype())) throw error({}, "the index into '{}' of T.{} must be an integer", name, function_);
  const Buffer& buffer = argument.tile->buffer();
  return {Address{builder_.flat_view(buffer->data, dtype.value_or(buffer->dtype)), {offset}}, builder_.span()};
}

}  // namespace tilec
