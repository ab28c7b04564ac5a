#include "src/interp/block.h"
#include "src/interp/lane_ops.h"
#include "src/ir/arithmetic.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"

namespace tilec::interp {
namespace {

constexpr int64_t kOutside = -1;

/// Whether `thread` is the first of those that a layout gives the same elements.
bool is_first_replica(const FragmentLayout& layout, int64_t thread) {
  thread -= layout.first_thread();
  for (const Digit& digit : layout.threads()) {
    if (digit.axis == Digit::kReplica && thread % digit.radix != 0) return false;
    thread /= digit.radix;
  }
  return true;
}

/// One instruction and the lanes that run it.
class Step {
 public:
  Step(Block& block, const Instruction& instruction, const Lanes& lanes)
      : block_(block),
        registers_(block.registers),
        instruction_(instruction),
        args_(instruction.args),
        lanes_(lanes),
        out_(registers_.bits(instruction.result)) {}

  void run() {
    switch (instruction_.code) {
      case Code::Binary:
        apply_binary(instruction_.op, args_[0].dtype, lanes_, out_, registers_.bits(args_[0]),
                     registers_.bits(args_[1]));
        return pass_poison_on();
      case Code::Cast:
        apply_cast(args_[0].dtype, instruction_.result.dtype, lanes_, out_, registers_.bits(args_[0]));
        return pass_poison_on();
      case Code::Unary: return unary();
      case Code::Select: return select();
      case Code::Pure: return pure();
      case Code::Load: return load();
      case Code::Store: return store();
      case Code::Atomic: return atomic();
      case Code::Address: return address();
      case Code::Alloc: return alloc();
      case Code::Check: return check();
      case Code::Order: return block_.synchroniser.order(lanes_, true, false);
      case Code::OrderTile: return block_.synchroniser.order(lanes_, instruction_.checked, true);
      case Code::OrderGlobal: return block_.synchroniser.order(lanes_, false, block_.options.order_lowered_tile_ops);
      case Code::FirstIteration: return first_iteration();
      case Code::Iteration: return iteration();
      default: throw internal_error("the interpreter met an instruction out of place");
    }
  }

 private:
  const Window& window() const { return *block_.memory.site(instruction_.site).window; }
  const Gang& gang() const { return block_.program.gang; }
  Accessor accessor(int thread) const { return {thread, instruction_.site, instruction_.checked}; }

  /// For one or two operands.
  void pass_poison_on() {
    if (!registers_.any_poison()) return;
    Poison* out = registers_.poison(instruction_.result);
    const Poison* first = registers_.poison(args_.front());
    const Poison* last = registers_.poison(args_.back());
    lanes_.for_each([&](int t) { out[t] = first[t] != 0 ? first[t] : last[t]; });
  }

  void unary() {
    const UnaryOp op = instruction_.node.as<Unary>()->op;
    lanes_.for_each([&](int t) { out_[t] = apply(op, registers_.scalar(args_[0], t)).bits; });
    pass_poison_on();
  }

  void select() {
    const uint64_t* condition = registers_.bits(args_[0]);
    if (!registers_.any_poison()) {
      const uint64_t* first = registers_.bits(args_[1]);
      const uint64_t* second = registers_.bits(args_[2]);
      return lanes_.for_each([&](int t) { out_[t] = condition[t] != 0 ? first[t] : second[t]; });
    }
    lanes_.for_each([&](int t) {
      Value chosen = registers_.get(args_[condition[t] != 0 ? 1 : 2], t);
      if (const Poison poison = registers_.poison(args_[0])[t]) chosen.poison = poison;
      registers_.set(instruction_.result, t, chosen);
    });
  }

  void pure() {
    const Op& op = *instruction_.node.as<Call>()->op;
    std::vector<Scalar> values(args_.size());
    lanes_.for_each([&](int t) {
      for (size_t n = 0; n < args_.size(); ++n) values[n] = registers_.scalar(args_[n], t);
      registers_.set(instruction_.result, t, {op.evaluate(instruction_.result.dtype, values).bits, poison_of_args(t)});
    });
  }

  Poison poison_of_args(int thread) {
    for (const Operand& arg : args_) {
      if (const Poison poison = registers_.poison(arg)[thread]) return poison;
    }
    return 0;
  }

  int64_t index(size_t axis, int thread) {
    const Scalar value = registers_.scalar(args_[axis], thread);
    return value.dtype == DType::Int32 ? static_cast<int32_t>(value.bits) : value.as_int();
  }

  /// The element's offset by the strides, or kOutside.
  int64_t element(const Window& window, int thread) {
    int64_t offset = 0;
    for (size_t axis = 0; axis < window.shape.size(); ++axis) {
      const int64_t at = index(axis, thread);
      if (at < 0 || at >= window.shape[axis]) return kOutside;
      offset += at * window.strides[axis];
    }
    return offset;
  }

  void require_defined_indices() {
    if (!registers_.any_poison()) return;
    for (size_t axis = 0; axis < window().shape.size(); ++axis) {
      require_defined(block_, args_[axis], lanes_, instruction_.site, "is used as an index");
    }
  }

  /// Calls `inside(thread, byte)` or, where the access is padded or dropped, `outside(thread)`.
  template <class Inside, class Outside>
  void for_each_access(const char* verb, Inside inside, Outside outside) {
    require_defined_indices();
    const Window& place = window();
    const bool pads = place.storage->scope == Scope::Global && !block_.program.explicit_bounds;
    const bool counts_banks = block_.options.count_bank_conflicts;
    const int warp_size = block_.options.warp_size;
    int last = lanes_.first();
    lanes_.for_each([&](int t) {
      if (counts_banks && std::exchange(last, t) / warp_size != t / warp_size) block_.memory.end_request();
      const int64_t offset = element(place, t);
      if (offset != kOutside) return inside(t, place.byte_of(offset));
      if (!pads) out_of_bounds(verb, t);
      outside(t);
    });
    if (counts_banks) block_.memory.end_request();
  }

  [[noreturn]] void out_of_bounds(const char* verb, int thread) {
    Extents at;
    for (size_t axis = 0; axis < window().shape.size(); ++axis) at.push_back(index(axis, thread));
    block_.memory.fault(instruction_.site,
                        fmt::format("out of bounds: thread {} {} {}{}, whose shape is {}", gang().within_block(thread),
                                    verb, window().buffer->name, format_index(at), format_shape(window().shape)));
  }

  void load() {
    const int bytes = window().element_bytes;
    const auto read = [&](int t, int64_t byte) {
      Value value;
      value.poison = block_.memory.read(accessor(t), byte, &value.bits, bytes);
      registers_.set(instruction_.result, t, value);
    };
    for_each_access("reads", read, [&](int t) { registers_.set(instruction_.result, t, {window().padding}); });
  }

  void store() {
    const int bytes = window().element_bytes;
    const auto write = [&](int t, int64_t byte) {
      const Value value = registers_.get(args_.back(), t);
      block_.memory.write(accessor(t), byte, &value.bits, bytes, value.poison);
    };
    for_each_access("writes", write, [](int) {});
  }

  void atomic() {
    const Atomic& atomic = *instruction_.node.as<Atomic>();
    const auto update = [&](int t, int64_t byte) {
      const Value old = block_.memory.update(accessor(t), byte, atomic.op, registers_.get(args_.back(), t));
      registers_.set(instruction_.result, t, old);
    };
    for_each_access("updates", update, [&](int t) { registers_.set(instruction_.result, t, {}); });
    if (atomic.order == MemoryOrder::Relaxed) return;
    if (atomic.order != MemoryOrder::Acquire) {
      block_.synchroniser.release(lanes_);
      block_.memory.mark_release();
    }
    if (atomic.order != MemoryOrder::Release) {
      block_.synchroniser.acquire(lanes_);
      block_.memory.mark_acquire();
    }
  }

  /// An address may lie outside its buffer; an access through it is checked when it is made.
  void address() {
    require_defined_indices();
    const Window& place = window();
    lanes_.for_each([&](int t) {
      uint64_t offset = 0;
      for (size_t axis = 0; axis < place.shape.size(); ++axis) {
        offset += static_cast<uint64_t>(index(axis, t)) * place.strides[axis];
      }
      const bool permuted = offset < place.permutation.size();
      registers_.set(instruction_.result, t,
                     {place.begin + (permuted ? place.permutation[offset] : offset) * place.element_bytes});
    });
  }

  void alloc() {
    Storage& storage = *window().storage;
    if (storage.scope == Scope::Local) {
      lanes_.for_each([&](int t) { storage.forget(t); });
    } else if (lanes_.count() == gang().width) {
      storage.forget(gang().rank_of(lanes_.first()));
    }
  }

  void check() {
    require_defined(block_, args_[0], lanes_, instruction_.site, "decides a check");
    const Lanes failing = lanes_.filter([&](int t) { return registers_.bits(args_[0])[t] == 0; });
    if (failing.empty()) return;
    const auto* assertion = instruction_.node.as<Assert>();
    std::string text =
        fmt::format("{} failed in {}", assertion != nullptr ? "assertion" : "assumption", gang().describe(failing));
    if (assertion != nullptr && !assertion->message.empty()) text += ": " + assertion->message;
    block_.memory.fault(instruction_.site, text);
  }

  void first_iteration() {
    const bool by_layout = instruction_.node.as<Parallel>()->loop_layout.has_value();
    const uint64_t step = by_layout ? 1 : lanes_.count();
    uint64_t rank = 0;
    lanes_.for_each([&](int t) {
      registers_.set(instruction_.result, t, {by_layout ? 0 : rank++});
      registers_.set(args_[0], t, {step});
    });
  }

  void iteration() {
    const std::optional<FragmentLayout>& layout = instruction_.node.as<Parallel>()->loop_layout;
    const size_t rank = args_.size() / 2;
    lanes_.for_each([&](int t) {
      uint64_t number = registers_.bits(args_[0])[t];
      std::optional<Extents> chosen;
      const int own = gang().within_block(t);
      if (layout && is_first_replica(*layout, own)) chosen = layout->element_at(own, static_cast<int64_t>(number));
      bool exists = !layout || chosen;
      for (size_t axis = rank; exists && axis-- > 0;) {
        const uint64_t extent = registers_.bits(args_[1 + axis])[t];
        const uint64_t at = chosen ? (*chosen)[axis] : number % extent;
        if (!chosen) number /= extent;
        exists = at < extent;
        registers_.set(args_[1 + rank + axis], t, {at});
      }
      registers_.set(instruction_.result, t, {exists ? 1U : 0U});
    });
  }

  Block& block_;
  Registers& registers_;
  const Instruction& instruction_;
  const std::vector<Operand>& args_;
  const Lanes& lanes_;
  uint64_t* out_;
};

}  // namespace

void require_defined(Block& block, const Operand& operand, const Lanes& lanes, int site, std::string_view use) {
  if (!block.registers.any_poison()) return;
  const Poison* poison = block.registers.poison(operand);
  lanes.for_each([&](int thread) {
    if (poison[thread] != 0) block.memory.garbage_used(poison[thread], site, thread, use);
  });
}

void execute(Block& block, const Instruction& instruction, const Lanes& lanes) {
  Step(block, instruction, lanes).run();
}

}  // namespace tilec::interp
