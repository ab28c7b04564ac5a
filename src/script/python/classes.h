#pragma once

#include "src/script/python/evaluator.h"

// What the class statement and attributes need of enums and named tuples.

namespace tilec::script {

/// The member under which a named tuple keeps the function that takes its fields.
inline constexpr std::string_view kTupleMaker = "make tuple";

bool has_base(const Class& type, std::string_view library_base);
/// Turns the members that the body of an enum has bound into its enumerators.
void finish_enum(Evaluator& ev, Class& type);
/// `Enum(value)` and `Enum[name]`.
Value enumerator_of(Evaluator& ev, Class& type, const Value& value);
Value enumerator_named(Evaluator& ev, Class& type, const Value& name);
/// Gives a class that derives from typing.NamedTuple the fields that it annotates.
void finish_named_tuple(Evaluator& ev, Class& type);
/// Sets an attribute as `object.__setattr__` does.
void set_own_attribute(Evaluator& ev, const Value& object, std::string_view name, const Value& value);
/// Runs `super`.
Value parents(Evaluator& ev, Args args);

}  // namespace tilec::script
