// Compile-time names and objects under run-time control.
//
// The body of a run-time loop or branch is evaluated once, whether the kernel runs it many times or never. So what it
// changes at compile time is unknown once it ends, and may not be something that the next trip of a loop would read.

#include "src/script/kernel/trace.h"

namespace tilec::script {
namespace {

using Readings = std::map<const Binding*, uint32_t>;

/// The innermost open block, if what was made at that time is older.
RunTimeBlock* newer_block(Evaluator& ev, uint32_t made_at) {
  std::vector<RunTimeBlock>& open = ev.trace->blocks;
  return !open.empty() && made_at < open.back().opened_at && !ev.frame->module->is_library ? &open.back() : nullptr;
}

bool is_carried(const Trace& trace, uint32_t made_at, uint32_t read_at) {
  return std::ranges::any_of(trace.blocks, [&](const RunTimeBlock& block) {
    return block.kind == BlockKind::Loop && made_at < block.opened_at && read_at >= block.opened_at;
  });
}

bool is_same(Evaluator& ev, const Value& a, const Value& b) {
  const auto level = ev.deeper();
  if (a.same_as(b)) return true;
  if (a.type_name() != b.type_name() || a.is<Instance>()) return false;
  if (a.is<Device>()) return !a.as<Device>()->is_variable && a.as<Device>()->expr.same_as(b.as<Device>()->expr);
  if (a.type_name() == "buffer") return a.as<TileValue>()->tile->buffer().same_as(b.as<TileValue>()->tile->buffer());
  const auto same = [&](const Value& x, const Value& y) { return is_same(ev, x, y); };
  if (a.type_name() == "tuple") return std::ranges::equal(ev.items(a), ev.items(b), same);
  return a.text() && a.text() == b.text();
}

std::string advice_for(std::string_view name, const std::optional<Value>& value) {
  if (value && value->is<TileValue>())
    return "to choose among buffers at run time, allocate one with a leading axis and index that";
  return fmt::format("to change a value at run time, write {} = T.alloc_var(dtype, init) before the block", name);
}

}  // namespace

/// Gives `read` of the block.
static Readings run_block(Evaluator& ev, RunTimeBlock block, FunctionRef<Flow()> body) {
  std::vector<RunTimeBlock>& open = ev.trace->blocks;
  block.opened_at = ++ev.clock;
  open.push_back(std::move(block));
  Flow flow = Flow::Next;
  try {
    flow = body();
  } catch (...) {
    open.pop_back();
    throw;
  }
  RunTimeBlock ended = std::move(open.back());
  open.pop_back();
  if (!open.empty()) open.back().read.insert(ended.read.begin(), ended.read.end());
  if (flow == Flow::Return)
    throw ev.fail("cannot return from inside run-time control flow").help("T.thread_return() ends the thread");
  for (const auto& change : ended.rebound) {
    if (change.unless_read && !ended.read.contains(change.owner->find(change.name)))
      throw Diagnostic(*change.unless_read);
    ev.store(*change.owner, change.name,
             ev.unknown(error(change.place,
                              "'{}' is bound again under run-time control, so its value after that block is not known "
                              "at compile time",
                              change.name)
                            .help(change.advice)));
  }
  for (const auto& [thing, place] : ended.changed) {
    thing->poison = ev.unknown(error(place,
                                     "this changes a {} under run-time control, so what it holds after that block is "
                                     "not known at compile time",
                                     thing->type_name())
                                   .help("keep run-time state in T.alloc_var or T.alloc_local"))
                        .as<Thing>();
  }
  return std::move(ended.read);
}

void trace_block(Evaluator& ev, BlockKind kind, FunctionRef<Flow()> body) { run_block(ev, {kind}, body); }

void trace_branch(Evaluator& ev, const Expr& condition, FunctionRef<Flow()> then_case, FunctionRef<Flow()> else_case) {
  Readings read;
  ev.builder().if_else(
      condition, [&] { read = run_block(ev, {}, then_case); },
      [&] { run_block(ev, {.read_in_other_arm = std::move(read)}, else_case); });
}

void note_reading_in_kernel(Evaluator& ev, const Binding& binding) {
  if (!ev.trace->blocks.empty()) ev.trace->blocks.back().read.emplace(&binding, binding.read_at);
}

bool note_rebinding_in_kernel(Evaluator& ev, Frame& owner, std::string_view name, const std::optional<Value>& value) {
  const Binding* old = owner.find(name);
  RunTimeBlock* block = old != nullptr && old->value ? newer_block(ev, old->made_at) : nullptr;
  if (block == nullptr) return true;
  if (value && is_same(ev, *old->value, *value)) return false;
  RunTimeBlock::Rebinding change{&owner, std::string(name), ev.here(), advice_for(name, value)};
  // Code that used a buffer could not go on with a scalar, so that is never meant for the next trip.
  const bool is_unrelated = old->value->is<TileValue>() && value && value->is<Device>();
  if (!is_unrelated && is_carried(*ev.trace, old->made_at, old->read_at)) {
    change.unless_read =
        ev.fail("'{}' is read in a run-time loop and then bound again, but a name carries nothing to the next trip",
                name)
            .help(change.advice);
    const auto before = block->read_in_other_arm.find(old);
    const bool only_other_arm_reads = before != block->read_in_other_arm.end() && !block->read.contains(old) &&
                                      !is_carried(*ev.trace, old->made_at, before->second);
    if (!only_other_arm_reads) throw Diagnostic(*change.unless_read);
  }
  block->rebound.push_back(std::move(change));
  return true;
}

void note_change_in_kernel(Evaluator& ev, Thing& thing) {
  RunTimeBlock* block = newer_block(ev, thing.made_at);
  if (block == nullptr) return;
  if (is_carried(*ev.trace, thing.made_at, thing.read_at)) {
    throw ev
        .fail("this changes a {} that a run-time loop reads, but a Python object carries nothing to the next trip",
              thing.type_name())
        .help("keep run-time state in T.alloc_var or T.alloc_local");
  }
  if (block->changed.empty() || block->changed.back().first != &thing) block->changed.emplace_back(&thing, ev.here());
}

Value read_in_kernel(Evaluator& ev, std::string_view name, const Value& value) {
  const auto* scalar = value.as<Device>();
  Object defined = value.is<TileValue>() ? Object(value.as<TileValue>()->tile->buffer()) : Object();
  if (scalar != nullptr) defined = scalar->is_variable ? Object(scalar->place->buffer()) : Object(scalar->expr);
  if (defined && ev.trace->builder.has_ended(defined)) {
    throw ev.fail("'{}' is used after the run-time block that bound it has ended", name)
        .note(defined.span(), "it was bound here")
        .help(fmt::format("to carry a value out of a loop or a branch, write {} = T.alloc_var(dtype) before it", name));
  }
  return scalar != nullptr && scalar->is_variable ? element_value(ev, *scalar->place) : value;
}

}  // namespace tilec::script
