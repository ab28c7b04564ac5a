#pragma once

#include "tilec/script/dialect.h"

namespace tilec {

/// The arguments of a call in a script, matched to the names of its parameters. A misuse throws a Diagnostic.
class NamedArguments {
 public:
  /// `parameters` are separated by blanks.
  NamedArguments(std::string function, std::string_view parameters, const ScriptCall& call, T::Builder& builder);

  bool has(const std::string& name) const { return given_.contains(name); }
  Expr value(const std::string& name) const;
  const std::string& text(const std::string& name) const;
  /// The Address of an element, of the start of a buffer or a region, or of a buffer's `.data`.
  Expr place(const std::string& name) const;
  /// The Address `offset` elements into a buffer or its `.data`, seen as `dtype` if that is given.
  Expr element_of(const std::string& name, const Expr& offset, std::optional<DType> dtype = {}) const;

 private:
  const ScriptArgument& required(const std::string& name) const;

  std::string function_;
  std::map<std::string, ScriptArgument> given_;
  T::Builder& builder_;
};

}  // namespace tilec
