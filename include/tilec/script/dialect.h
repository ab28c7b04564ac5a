#pragma once

#include <functional>
#include <map>

#include "tilec/ir/builder.h"

// The names that a script finds in `tilelang.<dialect>.language`. Every dialect holds all of "common", and
// `tilelang.language` is "cuda". A registered op is a name of its dialect with no further call.

namespace tilec {

/// An argument from a script. None has neither part; an element such as `A[i]` has both; a string or a dtype is a
/// StringImm.
struct ScriptArgument {
  Expr value;
  std::optional<T::Tile> tile;
  std::vector<ScriptArgument> items;  ///< of a list or a tuple
};

struct ScriptCall {
  std::vector<ScriptArgument> positional;
  std::map<std::string, ScriptArgument> keywords;
  std::string target;  ///< the name that the result will be bound to, or empty
};

/// Emits through the builder and gives the call's value. It throws a Diagnostic for a misuse, which needs no place.
using ScriptFunction = std::function<ScriptArgument(T::Builder& builder, const ScriptCall& call)>;

/// Adds `T.<name>` for the life of the process; it is preferred to an op of that name. The dialect may be new.
/// Throws UsageError if the name is taken. Safe from any thread, as are the rest.
void register_script_name(const std::string& dialect, const std::string& name, ScriptFunction function);
/// Adds the functions, macros and classes of TileLang source to a dialect, except those whose names start with `_`.
/// What they emit, and what they raise, is placed at the user's call. A module under `tilelang.<dialect>` has them too.
void register_script_library(const std::string& dialect, const std::string& name, std::string_view source);
/// Makes `T.<name>` the same object as `T.<original>`.
void register_script_alias(const std::string& dialect, const std::string& name, const std::string& original);
/// Adds a name that has no lowering: calling it is an error that says so. Registering it later as an op or a function
/// gives it a meaning.
void reserve_script_name(const std::string& dialect, const std::string& name);
/// Adds an instruction that has no model and no lowering, as an opaque op of any arguments. It can be built, printed
/// and parsed, and a back end refuses to emit it.
void register_opaque_instruction(const std::string& dialect, const std::string& name);

/// In alphabetical order, as are the names.
std::vector<std::string> dialects();
std::vector<std::string> dialect_names(const std::string& dialect);

}  // namespace tilec
