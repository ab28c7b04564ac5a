#include "src/ir/reflection.h"

#include <type_traits>

#include "src/support/errors.h"
#include "tilec/ir/module.h"
#include "tilec/ir/op.h"

namespace tilec {
namespace {

using Numbers = std::vector<int64_t>;

template <class Alternative>
const Alternative& expect(const Datum& datum) {
  if (const auto* value = std::get_if<Alternative>(&datum)) return *value;
  throw internal_error("a field was given a value of the wrong type");
}

template <class Handle>
Handle checked(const Object& child) {
  if constexpr (std::is_same_v<Handle, Object>) {
    return child;
  } else {
    if (child && !Handle::accepts(child.kind())) {
      throw internal_error("a {} node is out of place", node_type(child.kind()).name);
    }
    return Handle(child.get());
  }
}

// How each type of field is taken apart and put together. A type without a specialisation is a Datum.
template <class T>
struct Children {
  static constexpr Field::Shape kShape = Field::Shape::Data;
};

template <class T>
  requires std::is_base_of_v<Object, T>
struct Children<T> {
  static constexpr Field::Shape kShape = Field::Shape::One;
  static size_t size(const T& /*field*/) { return 1; }
  static const Object& at(const T& field, size_t /*index*/) { return field; }
  static T from(std::span<const Object> children) { return checked<T>(children[0]); }
};

template <class T>
  requires std::is_base_of_v<Object, T>
struct Children<std::vector<T>> {
  static constexpr Field::Shape kShape = Field::Shape::List;
  static size_t size(const std::vector<T>& field) { return field.size(); }
  static const Object& at(const std::vector<T>& field, size_t index) { return field[index]; }
  static std::vector<T> from(std::span<const Object> children) {
    std::vector<T> items;
    items.reserve(children.size());
    for (const Object& child : children) items.push_back(checked<T>(child));
    return items;
  }
};

template <class Map>
struct MapChildren {
  static constexpr Field::Shape kShape = Field::Shape::Map;
  static size_t size(const Map& field) { return field.size() * 2; }
  static const Object& at(const Map& field, size_t index) {
    if (index % 2 == 0) return field[index / 2].first;
    return field[index / 2].second;
  }
};

template <>
struct Children<BufferMap> : MapChildren<BufferMap> {
  static BufferMap from(std::span<const Object> children) {
    BufferMap map;
    for (size_t i = 0; i + 1 < children.size(); i += 2) {
      map.emplace_back(checked<Var>(children[i]), checked<Buffer>(children[i + 1]));
    }
    return map;
  }
};

template <class Value>
struct Children<NameMap<Value>> : MapChildren<NameMap<Value>> {
  static NameMap<Value> from(std::span<const Object> children) {
    NameMap<Value> map;
    for (size_t i = 0; i + 1 < children.size(); i += 2) {
      const auto* key = children[i].as<StringImm>();
      if (key == nullptr) throw internal_error("a key is not a string");
      map.set(key->value, checked<Value>(children[i + 1]));
    }
    return map;
  }
};

template <class T>
  requires std::is_integral_v<T> || std::is_enum_v<T>
Datum to_datum(T value) {
  return static_cast<int64_t>(value);
}
Datum to_datum(double value) { return value; }
Datum to_datum(const std::string& value) { return value; }
Datum to_datum(const Numbers& value) { return value; }
Datum to_datum(DType value) { return std::string(name_of(value)); }
Datum to_datum(OpRef value) { return value->name; }
Datum to_datum(const SharedLayout& value) { return Numbers{value.panel, value.chunk, value.period, value.phases}; }

// first thread, rank, number of thread digits, shape..., then (axis, radix, stride) for each digit
Datum to_datum(const std::optional<FragmentLayout>& value) {
  if (!value) return Numbers{};
  Numbers numbers{value->first_thread(), value->rank(), static_cast<int64_t>(value->threads().size())};
  numbers.insert(numbers.end(), value->shape().begin(), value->shape().end());
  for (const auto* digits : {&value->threads(), &value->registers()}) {
    for (const Digit& digit : *digits) numbers.insert(numbers.end(), {digit.axis, digit.radix, digit.stride});
  }
  return numbers;
}

// Stored files hold enumerations by number, so new values go at the end.
constexpr bool last_of(bool /*type*/) { return true; }
constexpr Scope last_of(Scope /*type*/) { return Scope::TensorMemory; }
constexpr UnaryOp last_of(UnaryOp /*type*/) { return UnaryOp::BitNot; }
constexpr BinaryOp last_of(BinaryOp /*type*/) { return BinaryOp::Ge; }
constexpr Combiner last_of(Combiner /*type*/) { return Combiner::BitXor; }
constexpr MemoryOrder last_of(MemoryOrder /*type*/) { return MemoryOrder::SeqCst; }
constexpr LoopKind last_of(LoopKind /*type*/) { return LoopKind::Pipelined; }
constexpr JumpKind last_of(JumpKind /*type*/) { return JumpKind::Return; }
constexpr WarpPolicy last_of(WarpPolicy /*type*/) { return WarpPolicy::FullCol; }
constexpr Form last_of(Form /*type*/) { return Form::Synced; }

template <class T>
  requires std::is_same_v<T, bool> || std::is_enum_v<T>
void from_datum(const Datum& datum, T& value) {
  const int64_t number = expect<int64_t>(datum);
  if (number < 0 || number > static_cast<int64_t>(last_of(value))) throw internal_error("{} is out of range", number);
  value = static_cast<T>(number);
}
void from_datum(const Datum& datum, int64_t& value) { value = expect<int64_t>(datum); }
void from_datum(const Datum& datum, Numbers& value) { value = expect<Numbers>(datum); }
void from_datum(const Datum& datum, double& value) { value = expect<double>(datum); }
void from_datum(const Datum& datum, std::string& value) { value = expect<std::string>(datum); }

void from_datum(const Datum& datum, DType& value) {
  const auto dtype = parse_dtype(expect<std::string>(datum));
  if (!dtype) throw internal_error("there is no type '{}'", expect<std::string>(datum));
  value = *dtype;
}

void from_datum(const Datum& datum, OpRef& value) {
  value = find_op(expect<std::string>(datum));
  if (value == nullptr) throw internal_error("there is no op '{}'", expect<std::string>(datum));
}

void from_datum(const Datum& datum, SharedLayout& value) {
  const auto& numbers = expect<Numbers>(datum);
  if (numbers.size() != 4) throw internal_error("a shared layout is malformed");
  value = {numbers[0], numbers[1], numbers[2], numbers[3]};
}

void from_datum(const Datum& datum, std::optional<FragmentLayout>& value) {
  const auto& numbers = expect<Numbers>(datum);
  value.reset();
  if (numbers.empty()) return;
  const auto size = static_cast<int64_t>(numbers.size());
  if (size < 3 || numbers[1] < 0 || numbers[1] > size - 3 || (size - 3 - numbers[1]) % 3 != 0) {
    throw internal_error("a fragment layout is malformed");
  }
  const int64_t first_digit = 3 + numbers[1];
  std::vector<Digit> threads;
  std::vector<Digit> registers;
  for (int64_t at = first_digit; at < size; at += 3) {
    auto& digits = (at - first_digit) / 3 < numbers[2] ? threads : registers;
    digits.push_back({static_cast<int>(numbers[at]), numbers[at + 1], numbers[at + 2]});
  }
  value.emplace(Numbers(numbers.begin() + 3, numbers.begin() + first_digit), threads, registers, numbers[0]);
}

template <class N>
struct FieldLister {
  static const N& fields(const Node& node) { return static_cast<const Boxed<N>&>(node).value; }
  static N& fields(Node& node) { return static_cast<Boxed<N>&>(node).value; }

  template <auto Member>
  void add(std::string_view name, FieldRole role = FieldRole::Plain) {
    using Access = Children<std::remove_cvref_t<decltype(N{}.*Member)>>;
    Field field{.name = name, .role = role, .shape = Access::kShape};
    if constexpr (Access::kShape == Field::Shape::Data) {
      field.size = [](const Node& /*node*/) -> size_t { return 0; };
      field.datum = [](const Node& node) { return to_datum(fields(node).*Member); };
      field.set_datum = [](Node& node, const Datum& datum) { from_datum(datum, fields(node).*Member); };
    } else {
      field.size = [](const Node& node) { return Access::size(fields(node).*Member); };
      field.child = [](const Node& node, size_t i) -> const Object& { return Access::at(fields(node).*Member, i); };
      field.set_children = [](Node& node, std::span<const Object> all) { fields(node).*Member = Access::from(all); };
    }
    listed.push_back(field);
  }

  std::vector<Field> listed;
};

template <class N>
NodeType describe(std::string_view name) {
  FieldLister<N> lister;
  N::list_fields(lister);
  const auto draft = [](const Node* original) -> std::unique_ptr<Node> {
    if (original == nullptr) return std::make_unique<Boxed<N>>(N{}, Span());
    return std::make_unique<Boxed<N>>(FieldLister<N>::fields(*original), original->span);
  };
  if (name.ends_with("Node")) name.remove_suffix(4);
  return {name, std::move(lister.listed), draft};
}

}  // namespace

std::span<const NodeType> all_node_types() {
#define TILEC_DESCRIBE(Name) describe<Name>(#Name),
  static const NodeType types[] = {TILEC_NODES(TILEC_DESCRIBE)};
#undef TILEC_DESCRIBE
  return types;
}

const NodeType& node_type(NodeKind kind) { return all_node_types()[static_cast<size_t>(kind)]; }

Object finish(std::unique_ptr<Node> draft) {
  if (is_expr(draft->kind)) Expr::typed(draft.get());
  return Object(draft.release());
}

}  // namespace tilec
