#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "src/script/syntax/ast.h"
#include "tilec/ir/builder.h"
#include "tilec/support/error.h"

// The values of compile-time Python. The evaluator owns every Thing until loading ends, so a Value is a plain copy.

namespace tilec::script {

class Evaluator;
class Arguments;
struct Frame;

/// Python's integers, as far as kernels need them. An overflow is refused.
__extension__ using Int = __int128;

struct Thing {
  virtual ~Thing() = default;
  /// For messages, and for `isinstance`.
  virtual std::string type_name() const = 0;
};

class Value {
 public:
  /// None.
  Value() = default;
  Value(bool value) : content_(value) {}
  Value(int value) : content_(Int{value}) {}
  Value(int64_t value) : content_(Int{value}) {}
  Value(Int value) : content_(value) {}
  Value(double value) : content_(value) {}
  Value(DType value) : content_(value) {}
  Value(Thing* thing) : content_(thing) {}
  Value(const void* pointer) = delete;

  bool is_none() const { return content_.index() == 0; }
  /// `Kind` is bool, Int, double or DType.
  template <class Kind>
  const Kind* plain() const {
    return std::get_if<Kind>(&content_);
  }
  /// The thing if it is a `Kind`, else null.
  template <class Kind>
  Kind* as() const {
    const auto* thing = std::get_if<Thing*>(&content_);
    return thing != nullptr ? dynamic_cast<Kind*>(*thing) : nullptr;
  }
  template <class Kind>
  bool is() const {
    return as<Kind>() != nullptr;
  }

  /// Of an int or a bool.
  std::optional<Int> integer() const;
  /// Of any number.
  std::optional<double> real() const;
  /// Of a string or a dtype.
  std::optional<std::string_view> text() const;
  std::string type_name() const;
  /// Python's `is`.
  bool same_as(const Value& other) const { return content_ == other.content_; }

 private:
  std::variant<std::monostate, bool, Int, double, DType, Thing*> content_;
};

using Values = std::vector<Value>;
using NamedValues = std::vector<std::pair<std::string, Value>>;

/// Null if there is none.
const Value* find_named(const NamedValues& values, std::string_view name);
void set_named(NamedValues& values, const std::string& name, Value value);

struct Text final : Thing {
  std::string type_name() const override { return "str"; }
  std::string text;
};

/// A list or a tuple.
struct Sequence final : Thing {
  std::string type_name() const override { return is_list ? "list" : "tuple"; }
  bool is_list = false;
  Values items;
};

/// A dict or a set, in the order of insertion.
struct Table final : Thing {
  std::string type_name() const override { return is_set ? "set" : "dict"; }
  bool is_set = false;
  std::vector<std::pair<Value, Value>> entries;
  std::unordered_multimap<size_t, size_t> positions;  ///< by the hash of the key
};

/// `start:stop:step`, or a `range`, whose bounds may be device values.
struct Bounds final : Thing {
  std::string type_name() const override { return is_range ? "range" : "slice"; }
  bool is_range = false;
  Value start;
  Value stop;
  Value step;
};

struct Class final : Thing {
  std::string type_name() const override { return "type"; }
  /// Its own member or an inherited one, or null.
  const Value* find(std::string_view member) const;
  bool inherits(std::string_view base) const;

  std::string name;
  /// The classes that it inherits from, nearest first.
  std::vector<const Class*> ancestors;
  /// The names of those, and of the bases that the library provides.
  std::vector<std::string> lineage;
  NamedValues members;
  std::vector<std::string> fields;  ///< annotated names, inherited ones first
  bool is_record = false;           ///< a dataclass or a named tuple
};

struct Instance final : Thing {
  std::string type_name() const override { return type->name; }
  Class* type = nullptr;
  NamedValues members;
};

struct Function final : Thing {
  enum class Role : uint8_t { Plain, Macro, Jit };
  /// What it becomes when it is found in a class.
  enum class Method : uint8_t { Bound, Static, OfClass, Property };
  std::string type_name() const override { return "function"; }

  const ast::Function* code = nullptr;
  Frame* closure = nullptr;
  NamedValues defaults;
  Role role = Role::Plain;
  Method method = Method::Bound;
  NamedValues jit_options;
  const Class* owner = nullptr;
};

/// A function of the library or of the language. The signature lists its parameters between blanks: `name?` may be
/// left out, `*` takes further positional arguments and `**` further keywords.
struct Native {
  std::string_view name;
  std::string_view signature;
  Value (*run)(Evaluator& evaluator, const Arguments& args);
};

struct Builtin final : Thing {
  std::string type_name() const override { return "function"; }
  const Native* native = nullptr;
  std::string name;  ///< as users write it, such as "T.copy"
};

/// A callable with some of its arguments; also a bound method.
struct Partial final : Thing {
  std::string type_name() const override { return "function"; }
  Value callee;
  Values positional;
  NamedValues keywords;
};

/// A module that Tilec provides, or a name in one, by its dotted path.
struct Library final : Thing {
  std::string type_name() const override { return "module"; }
  std::string path;
};

/// What cannot be known, such as a torch tensor. Using it raises `reason`.
struct Unknown final : Thing {
  std::string type_name() const override { return "unknown value"; }
  std::optional<Diagnostic> reason;
};

/// A scalar that the kernel computes.
struct Device final : Thing {
  std::string type_name() const override { return "run-time " + std::string(name_of(expr.dtype())); }
  Expr expr;
  std::optional<T::Tile> place;  ///< the element that it was read from
  bool is_variable = false;      ///< a name bound to this stores to `place` when it is assigned
};

/// A buffer or a region.
struct TileValue final : Thing {
  std::string type_name() const override { return tile->kind == T::Tile::Kind::Whole ? "buffer" : "region"; }
  std::optional<T::Tile> tile;
};

struct TracedKernel final : Thing {
  std::string type_name() const override { return "prim_func"; }
  PrimFunc func;
};

}  // namespace tilec::script
