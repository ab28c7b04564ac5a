#include <bit>
#include <cmath>
#include <set>
#include <unordered_map>

#include <fmt/core.h>

#include "src/ir/reflection.h"
#include "tilec/ir/module.h"
#include "tilec/ir/structural.h"

namespace tilec {
namespace {

bool same_datum(const Datum& a, const Datum& b) {
  const auto* x = std::get_if<double>(&a);
  const auto* y = std::get_if<double>(&b);
  if (x == nullptr || y == nullptr) return a == b;
  return (std::isnan(*x) && std::isnan(*y)) || std::bit_cast<uint64_t>(*x) == std::bit_cast<uint64_t>(*y);
}

std::string key_text(const Object& key, NodeKind owner) {
  if (const auto* var = key.as<VarNode>()) return var->name;
  const std::string& name = key.as<StringImm>()->value;
  return owner == NodeKind::ModuleNode ? fmt::format("I.GlobalVar(\"{}\")", name) : fmt::format("\"{}\"", name);
}

/// Walks two trees in step. The stack of frames is also the path to the current place.
class Comparer {
 public:
  explicit Comparer(bool map_free_vars) : map_free_vars_(map_free_vars) {}

  bool compare(const Object& a, const Object& b) {
    roots_ = {a, b};
    if (!enter(a, b, FieldRole::Plain, map_free_vars_)) return false;
    while (!stack_.empty()) {
      if (!step(stack_.back())) return false;
    }
    return true;
  }

  /// After a failed comparison.
  Mismatch mismatch() const {
    Mismatch found{{"<root>", roots_.first}, {"<root>", roots_.second}};
    for (const Frame& frame : stack_) {
      found.lhs.node = Object(frame.a);
      found.rhs.node = Object(frame.b);
      const Field& field = node_type(frame.a->kind).fields[frame.field];
      if (field.role == FieldRole::Tag) continue;
      found.lhs.text += fmt::format(".{}{}", field.name, item_text(frame, field, frame.a, frame.in_a, frame.in_b));
      found.rhs.text += fmt::format(".{}{}", field.name, item_text(frame, field, frame.b, frame.in_b, frame.in_a));
    }
    if (differing_.first) found.lhs.node = differing_.first;
    if (differing_.second) found.rhs.node = differing_.second;
    return found;
  }

 private:
  static constexpr size_t kMissing = static_cast<size_t>(-1);

  struct Frame {
    const Node* a;
    const Node* b;
    bool maps_free_vars;
    size_t field = 0;
    size_t next = 0;  ///< the next item of the field
    size_t in_a = 0;  ///< the child being compared, on each side
    size_t in_b = 0;
  };

  static std::string item_text(const Frame& frame, const Field& field, const Node* side, size_t own, size_t other) {
    if (field.shape != Field::Shape::List && field.shape != Field::Shape::Map) return {};
    const bool is_missing = own == kMissing;
    const Node* holder = !is_missing ? side : side == frame.a ? frame.b : frame.a;
    const size_t index = is_missing ? other : own;
    const std::string item = field.shape == Field::Shape::List ? std::to_string(index)
                                                               : key_text(field.child(*holder, index - 1), side->kind);
    return is_missing ? fmt::format("[<missing:{}>]", item) : fmt::format("[{}]", item);
  }

  void bind(const Node* a, const Node* b) {
    if (forward_.contains(a) || backward_.contains(b)) known_equal_.clear();
    forward_[a] = b;
    backward_[b] = a;
  }

  bool same_var(const Node* a, const Node* b, bool may_map) {
    const auto forward = forward_.find(a);
    const auto backward = backward_.find(b);
    if (forward == forward_.end() && backward == backward_.end()) {
      if (may_map) bind(a, b);
      return may_map || a == b;
    }
    return forward != forward_.end() && backward != backward_.end() && forward->second == b && backward->second == a;
  }

  /// Starts comparing two children. False if they already differ.
  bool enter(const Object& a, const Object& b, FieldRole role, bool maps_free_vars) {
    if (!a && !b) return true;
    bool same = a && b && a.kind() == b.kind();
    if (same && a.kind() == NodeKind::VarNode) {
      if (role == FieldRole::Binder) bind(a.get(), b.get());
      same = same_var(a.get(), b.get(), maps_free_vars);
    } else if (same && a.kind() == NodeKind::BufferNode && role == FieldRole::Binder) {
      bind(a.as<BufferNode>()->data.get(), b.as<BufferNode>()->data.get());
    }
    if (!same) {
      differing_ = {a, b};
      return false;
    }
    const bool may_be_shared = a.kind() > NodeKind::VarNode && (is_expr(a.kind()) || a.kind() == NodeKind::BufferNode);
    if (!may_be_shared || known_equal_.emplace(a.get(), b.get()).second) {
      stack_.push_back({a.get(), b.get(), maps_free_vars});
    }
    return true;
  }

  /// The position of the value whose key corresponds to `key`, which comes from the other side.
  size_t find_value(const Field& field, const Node* map, const Object& key, bool key_is_from_a) const {
    const auto& partners = key_is_from_a ? forward_ : backward_;
    const auto partner = partners.find(key.get());
    const Node* wanted = partner != partners.end() ? partner->second : key.get();
    const auto* name = key.as<StringImm>();
    for (size_t at = 0; at < field.size(*map); at += 2) {
      const Object& candidate = field.child(*map, at);
      if (name != nullptr ? candidate.as<StringImm>()->value == name->value : candidate.get() == wanted) return at + 1;
    }
    return kMissing;
  }

  /// Moves the frame to the next pair of children of its field. False at the field's end.
  bool advance(Frame& frame, const Field& field) const {
    const size_t size_a = field.size(*frame.a);
    const size_t size_b = field.size(*frame.b);
    if (field.shape != Field::Shape::Map) {
      frame.in_a = frame.next < size_a ? frame.next : kMissing;
      frame.in_b = frame.next < size_b ? frame.next : kMissing;
      return frame.next++ < std::max(size_a, size_b);
    }
    if (frame.next < size_a) {
      frame.in_a = frame.next + 1;
      frame.in_b = find_value(field, frame.b, field.child(*frame.a, frame.next), /*key_is_from_a=*/true);
      frame.next += 2;
      return true;
    }
    for (size_t at = 0; size_b > size_a && at < size_b; at += 2) {
      frame.in_a = find_value(field, frame.a, field.child(*frame.b, at), /*key_is_from_a=*/false);
      frame.in_b = at + 1;
      if (frame.in_a == kMissing) return true;
    }
    return false;
  }

  bool step(Frame& frame) {
    const std::vector<Field>& fields = node_type(frame.a->kind).fields;
    for (; frame.field < fields.size(); ++frame.field, frame.next = 0) {
      const Field& field = fields[frame.field];
      if (field.role == FieldRole::Label) continue;
      if (field.shape == Field::Shape::Data) {
        if (!same_datum(field.datum(*frame.a), field.datum(*frame.b))) return false;
      } else if (advance(frame, field)) {
        if (frame.in_a == kMissing || frame.in_b == kMissing) return false;
        return enter(field.child(*frame.a, frame.in_a), field.child(*frame.b, frame.in_b), field.role,
                     frame.maps_free_vars || field.role == FieldRole::Signature);
      }
    }
    stack_.pop_back();
    return true;
  }

  bool map_free_vars_;
  std::pair<Object, Object> roots_;
  std::pair<Object, Object> differing_;
  std::vector<Frame> stack_;
  std::unordered_map<const Node*, const Node*> forward_;
  std::unordered_map<const Node*, const Node*> backward_;
  std::set<std::pair<const Node*, const Node*>> known_equal_;
};

}  // namespace

bool structural_equal(const Object& a, const Object& b, bool map_free_vars) {
  return a.same_as(b) || Comparer(map_free_vars).compare(a, b);
}

std::optional<Mismatch> get_first_structural_mismatch(const Object& a, const Object& b, bool map_free_vars) {
  Comparer comparer(map_free_vars);
  if (comparer.compare(a, b)) return std::nullopt;
  return comparer.mismatch();
}

}  // namespace tilec
