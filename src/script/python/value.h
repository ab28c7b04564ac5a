#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <typeinfo>
#include <unordered_map>
#include <variant>
#include <vector>

#include "src/script/syntax/ast.h"
#include "tilec/ir/builder.h"
#include "tilec/support/error.h"

// The values of compile-time Python. A Heap owns every Thing until loading ends, so a Value is a plain copy.

namespace tilec::script {

namespace host {
class Object;
}
class Evaluator;
class Arguments;
struct Frame;

/// Python's integers, as far as kernels need them. An overflow is refused.
__extension__ using Int = __int128;

struct Thing {
  virtual ~Thing() = default;
  /// For messages, and for `isinstance`.
  virtual std::string type_name() const = 0;

  const std::type_info* kind = nullptr;
  /// What every Value sees in its place: an Unknown, once code that Tilec did not run may have changed it, or the
  /// Foreign that it has become.
  Thing* poison = nullptr;
  /// By the clock of run-time blocks.
  uint32_t made_at = 0;
  uint32_t read_at = 0;
  /// Whether code that Tilec did not run can reach it, and so has to be looked at again when it changes.
  bool is_watched = false;
};

/// Owns things. Heaps that have been shared with each other free theirs together.
class Heap {
 public:
  Thing* add(std::unique_ptr<Thing> thing) { return root().things_.emplace_back(std::move(thing)).get(); }
  void share_with(std::shared_ptr<Heap> other);

 private:
  Heap& root() { return owner_ ? owner_->root() : *this; }

  std::vector<std::unique_ptr<Thing>> things_;
  std::shared_ptr<Heap> owner_;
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
  /// The thing if it is a `Kind`, else null. A poisoned thing is an Unknown and nothing else.
  template <class Kind>
  Kind* as() const {
    const auto* held = std::get_if<Thing*>(&content_);
    if (held == nullptr) return nullptr;
    Thing* thing = (*held)->poison != nullptr ? (*held)->poison : *held;
    if constexpr (std::is_final_v<Kind>) return thing->kind == &typeid(Kind) ? static_cast<Kind*>(thing) : nullptr;
    return dynamic_cast<Kind*>(thing);
  }
  template <class Kind>
  bool is() const {
    return as<Kind>() != nullptr;
  }

  /// Of an int, a bool or a member of an enum of ints.
  std::optional<Int> integer() const;
  /// Of any number.
  std::optional<double> real() const;
  /// Of a string, a dtype or a member of an enum of strings.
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
void set_named(NamedValues& values, std::string_view name, Value value);

struct Text final : Thing {
  std::string type_name() const override { return "str"; }
  std::string text;
};

struct Class;

/// A list, a tuple or a named tuple.
struct Sequence final : Thing {
  std::string type_name() const override { return is_list ? "list" : "tuple"; }
  bool is_list = false;
  Class* type = nullptr;  ///< of a named tuple
  Values items;
};

/// A dict or a set, in the order of insertion.
struct Table final : Thing {
  std::string type_name() const override { return is_frozen ? "frozenset" : is_set ? "set" : "dict"; }
  bool is_set = false;
  bool is_frozen = false;
  int64_t resizes = 0;
  std::vector<std::pair<Value, Value>> entries;
  std::unordered_multimap<size_t, size_t> positions;  ///< by the hash of the key
};

/// The keys, values or items of a dict, as they are at each moment.
struct DictView final : Thing {
  enum class Part : uint8_t { Keys, Values, Items };
  std::string type_name() const override { return "view of a dict"; }
  Value table;
  Part part = Part::Keys;
};

/// `start:stop:step`, or a `range`, whose bounds may be device values.
struct Bounds final : Thing {
  std::string type_name() const override { return is_range ? "range" : "slice"; }
  bool is_range = false;
  Value start;
  Value stop;
  Value step;
};

/// What `iter`, `zip` or a generator gives. It works out each item when that is asked for.
struct Iterator final : Thing {
  using Advance = std::function<std::optional<Value>(Evaluator&)>;
  std::string type_name() const override { return "iterator"; }
  Advance advance;                        ///< empty once it has ended
  Values sources;                         ///< all that `advance` uses
  Frame* frame = nullptr;                 ///< of a generator
  const ast::Expr* expression = nullptr;  ///< of a generator expression
  bool is_running = false;
};

/// What `hash` gives. Its number differs from CPython's, so it serves only as the result of `__hash__`.
struct Hash final : Thing {
  std::string type_name() const override { return "hash"; }
  size_t code = 0;
};

/// A field of a dataclass or of a named tuple.
struct Field {
  std::string name;
  std::optional<Value> fallback;
  Value factory;
  bool in_init = true;
  bool in_repr = true;
  bool is_compared = true;
  bool is_keyword = false;
};

struct Class final : Thing {
  /// The base that the library gives it. Of a record that the library makes, only some attributes are known.
  enum class Family : uint8_t { Plain, Exception, Enum, NamedTuple, Record };
  std::string type_name() const override { return "type"; }
  /// Its own member or an inherited one, looking from `order[first]` on.
  std::optional<Value> find(std::string_view member, size_t first = 0) const;
  bool inherits(const Class* base) const;

  std::string name;
  std::vector<Class*> order;  ///< in which members are looked for, itself first
  NamedValues members;
  Family family = Family::Plain;
  std::vector<std::string> library_bases;  ///< such as "abc.ABC" and "int", inherited ones too
  std::vector<std::string> annotated;      ///< the names that its body annotates, apart from class variables
  std::optional<std::vector<Field>> fields;
  Values enumerators;  ///< without aliases
  bool is_frozen = false;
  bool is_nested = false;
};

struct Instance final : Thing {
  std::string type_name() const override { return type->name; }
  Class* type = nullptr;
  NamedValues members;
  Value mixed_in;  ///< the int or the string that a member of an enum also is
};

/// What `super()` gives.
struct Parents final : Thing {
  std::string type_name() const override { return "super"; }
  Value self;
  Class* type = nullptr;
  size_t first = 0;  ///< in the order of `type`
};

/// The results that `functools.lru_cache` keeps.
struct Memo final : Thing {
  std::string type_name() const override { return "cache"; }
  Table* results = nullptr;  ///< from the arguments to those and the result
  size_t capacity = SIZE_MAX;
  /// Set once code that Tilec did not run may have added results: the number of changes to what such code reads.
  std::optional<int64_t> doubted_at;
};

struct Function final : Thing {
  enum class Role : uint8_t { Plain, Macro, Jit };
  /// What it becomes when it is found in a class.
  enum class Method : uint8_t { Bound, Static, OfClass, Property, CachedProperty };
  std::string type_name() const override { return "function"; }

  const ast::Function* code = nullptr;
  Frame* closure = nullptr;
  NamedValues defaults;
  NamedValues annotations;  ///< the tensor types that were known where it was defined
  NamedValues members;
  Role role = Role::Plain;
  Method method = Method::Bound;
  NamedValues jit_options;
  Class* owner = nullptr;
  Memo* memo = nullptr;
  bool is_abstract = false;
};

/// What a Native can do with the lists, dicts and objects that it is given.
enum class Reach : uint8_t {
  Reads,  ///< it keeps and changes none, though it may call a function
  Parts,  ///< its result may hold their items, and the values of its keywords
  Picks,  ///< its result may also be any of them, apart from the first of a method
  Takes,  ///< anything
  Names,  ///< anything, also with the variables of its caller
};

/// A function of the library or of the language. The signature lists its parameters between blanks: `name?` may be
/// left out, `name|other` has two keywords, `*` takes further positional arguments and `**` further keywords.
struct Native {
  std::string_view name;
  std::string_view signature;
  Value (*run)(Evaluator& evaluator, const Arguments& args);
  Reach reach = Reach::Reads;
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
  NamedValues members;  ///< that have been looked up, or that the program has assigned
};

/// What cannot be known, such as a torch tensor. Using it raises `reason`.
struct Unknown final : Thing {
  std::string type_name() const override { return "unknown value"; }
  std::optional<Diagnostic> reason;
  /// Whether it comes from a library, such as PyTorch, that does not change the plain data it is given.
  bool only_reads = false;
  /// Of a dtype that Tilec lacks, which can still be told from every other value.
  std::string dtype_name;
};

/// An object of the Python that Tilec runs inside. Every operation on it is asked of that.
struct Foreign final : Thing {
  std::string type_name() const override { return type; }
  std::shared_ptr<host::Object> object;
  std::string type = "exception";  ///< "function", or a name that none of the evaluator's own types has
};

/// A scalar or a vector that the kernel computes.
struct Device final : Thing {
  std::string type_name() const override { return "run-time " + std::string(name_of(expr.dtype())); }
  Expr expr;
  std::optional<T::Tile> place;  ///< the element, or the row of neighbours, that it was read from
  bool is_variable = false;      ///< a name bound to this stores to `place` when it is assigned
  bool is_unbound = false;       ///< a variable that T.let may give a value
  std::vector<double> literals;  ///< if it is a choice among float literals: those, before they were rounded
};

/// A buffer or a region.
struct TileValue final : Thing {
  std::string type_name() const override { return tile->kind == T::Tile::Kind::Whole ? "buffer" : "region"; }
  std::optional<T::Tile> tile;
};

struct TracedKernel final : Thing {
  std::string type_name() const override { return "prim_func"; }
  PrimFunc func;
  std::vector<std::pair<std::string, DType>> packed;  ///< as in its Trace
};

}  // namespace tilec::script
