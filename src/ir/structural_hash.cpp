#include <bit>
#include <cmath>
#include <unordered_map>

#include "src/ir/reflection.h"
#include "src/support/hash.h"
#include "tilec/ir/module.h"
#include "tilec/ir/structural.h"

namespace tilec {
namespace {

uint64_t hash_datum(const Datum& datum) {
  if (const auto* number = std::get_if<int64_t>(&datum)) return *number;
  if (const auto* real = std::get_if<double>(&datum)) return std::bit_cast<uint64_t>(std::isnan(*real) ? NAN : *real);
  if (const auto* text = std::get_if<std::string>(&datum)) return hash_bytes(*text);
  uint64_t hash = 0;
  for (const int64_t number : std::get<std::vector<int64_t>>(datum)) hash = hash_combine(hash, number);
  return hash;
}

/// Bound variables count by the order of their binding, free ones by their names unless they are mapped.
class Hasher {
 public:
  uint64_t hash(const Object& root, bool map_free_vars) {
    stack_.push_back({nullptr, false});
    enter(root, FieldRole::Plain, map_free_vars);
    while (stack_.size() > 1) step(stack_.back());
    return stack_.back().hash;
  }

 private:
  struct Frame {
    const Node* node;
    bool maps_free_vars;
    uint64_t hash = 0;
    size_t field = 0;
    std::vector<size_t> pending;  ///< children of the field that are still to come, the next one last
    bool field_started = false;
  };

  void add(uint64_t value) { stack_.back().hash = hash_combine(stack_.back().hash, value); }

  void bind(const Node* var) {
    if (!order_.insert_or_assign(var, bound_++).second) known_.clear();
  }

  void enter(const Object& node, FieldRole role, bool maps_free_vars) {
    if (!node) return add(0);
    if (const auto* var = node.as<VarNode>()) {
      if (role == FieldRole::Binder || (maps_free_vars && !order_.contains(node.get()))) bind(node.get());
      const auto found = order_.find(node.get());
      return add(hash_combine(found != order_.end() ? found->second : hash_bytes(var->name), uint64_t(var->dtype)));
    }
    if (const auto* buffer = node.as<BufferNode>(); buffer != nullptr && role == FieldRole::Binder) {
      bind(buffer->data.get());
    }
    if (const auto found = known_.find(node.get()); found != known_.end()) return add(found->second);
    stack_.push_back({node.get(), maps_free_vars, hash_bytes(node_type(node.kind()).name)});
  }

  /// The positions of a field's children, last first. A map with variables as keys goes by their order of binding.
  std::vector<size_t> children_reversed(const Node& node, const Field& field) const {
    const size_t group = field.shape == Field::Shape::Map ? 2 : 1;
    std::vector<size_t> starts;
    for (size_t at = 0; at < field.size(node); at += group) starts.push_back(at);
    if (field.role == FieldRole::Signature) {
      std::ranges::stable_sort(starts, {}, [&](size_t at) {
        const Object& key = field.child(node, at);
        const auto found = order_.find(key.get());
        return found != order_.end() ? found->second : hash_bytes(key.as<VarNode>()->name);
      });
    }
    std::vector<size_t> reversed;
    for (auto start = starts.rbegin(); start != starts.rend(); ++start) {
      if (group == 2) reversed.push_back(*start + 1);
      reversed.push_back(*start);
    }
    return reversed;
  }

  void step(Frame& frame) {
    const std::vector<Field>& fields = node_type(frame.node->kind).fields;
    for (; frame.field < fields.size(); ++frame.field, frame.field_started = false) {
      const Field& field = fields[frame.field];
      if (field.role == FieldRole::Label) continue;
      if (!std::exchange(frame.field_started, true)) {
        frame.pending = children_reversed(*frame.node, field);
        add(field.shape == Field::Shape::Data ? hash_datum(field.datum(*frame.node)) : frame.pending.size());
      }
      if (frame.pending.empty()) continue;
      const Object& child = field.child(*frame.node, frame.pending.back());
      frame.pending.pop_back();
      return enter(child, field.role, frame.maps_free_vars || field.role == FieldRole::Signature);
    }
    const uint64_t finished = frame.hash;
    if (is_expr(frame.node->kind) || frame.node->kind == NodeKind::BufferNode) known_[frame.node] = finished;
    stack_.pop_back();
    add(finished);
  }

  std::vector<Frame> stack_;
  std::unordered_map<const Node*, uint64_t> order_;
  std::unordered_map<const Node*, uint64_t> known_;
  uint64_t bound_ = 1;
};

}  // namespace

uint64_t structural_hash(const Object& root, bool map_free_vars) { return Hasher().hash(root, map_free_vars); }

}  // namespace tilec
