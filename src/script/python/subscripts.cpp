// Keys, indices and slices.

#include "src/script/kernel/trace.h"

namespace tilec::script {
namespace {

size_t hash_of(Evaluator& ev, const Value& given) {
  const auto level = ev.deeper();
  const Value key = as_number(ev, given);
  if (const auto number = key.real()) return std::hash<double>()(*number);
  if (const auto text = key.text()) {
    const auto dtype = parse_dtype(*text);
    return std::hash<std::string_view>()(dtype ? name_of(*dtype) : *text);
  }
  size_t hash = 0;
  if (const auto* sequence = key.as<Sequence>()) {
    for (const Value& item : sequence->items) hash = hash * 31 + hash_of(ev, item);
  }
  // A table may list keys that Tilec lacks, such as other dtypes; they match nothing that it has.
  return key.is<Unknown>() ? std::hash<Thing*>()(key.as<Thing>()) : hash;
}

size_t position_in(Evaluator& ev, size_t size, const Value& index) {
  const int64_t at = ev.to_int(index);
  const auto length = static_cast<int64_t>(size);
  if (at < -length || at >= length)
    throw ev.raised("IndexError", fmt::format("index {} is out of range for {} items", at, size));
  return at < 0 ? at + length : at;
}

Values sliced(Evaluator& ev, const Values& items, const Bounds& slice) {
  const int64_t step = slice.step.is_none() ? 1 : ev.to_int(slice.step);
  if (step == 0) throw ev.fail("the step of a slice cannot be 0");
  const int64_t size = std::ssize(items);
  const int64_t low = step > 0 ? 0 : -1;
  const auto bound = [&](const Value& given, bool is_upper) -> int64_t {
    if (given.is_none()) return is_upper ? low + size : low;
    const int64_t at = ev.to_int(given);
    return std::clamp(at < 0 ? at + size : at, low, low + size);
  };
  Values out;
  const int64_t stop = bound(slice.stop, step > 0);
  for (Int at = bound(slice.start, step < 0); step > 0 ? at < stop : at > stop; at += step)
    out.push_back(items[static_cast<size_t>(at)]);
  return out;
}

/// `T.Tensor[shape, dtype]` and `T.Tensor[M, N]`.
Value bracketed_type(Evaluator& ev, const Value& type, const Value& index) {
  Values args = index.is<Sequence>() && !index.as<Sequence>()->is_list ? ev.items(index) : Values{index};
  if (!args.empty() && args[0].is<Sequence>()) return ev.call(type, args);
  if (args.empty() || !args.back().text()) return ev.call(type, {ev.tuple(args)});
  return ev.call(type, {ev.tuple(Values(args.begin(), args.end() - 1)), args.back()});
}

}  // namespace

Value* Evaluator::find(Table& table, const Value& key) {
  if (key.is<Unknown>()) throw wrong_type(key, "a key");
  for (auto [at, end] = table.positions.equal_range(hash_of(*this, key)); at != end; ++at) {
    if (equal(table.entries[at->second].first, key)) return &table.entries[at->second].second;
  }
  return nullptr;
}

void Evaluator::insert(Table& table, const Value& key, const Value& value) {
  if (Value* slot = key.is<Unknown>() ? nullptr : find(table, key)) {
    *slot = value;
    return;
  }
  table.positions.emplace(hash_of(*this, key), table.entries.size());
  table.entries.emplace_back(key, value);
}

void Evaluator::erase(Table& table, const Value& key) {
  table.positions.clear();
  for (const auto& [other, value] : std::exchange(table.entries, {})) {
    if (!equal(other, key)) insert(table, other, value);
  }
}

Value Evaluator::subscript(const Value& base, const Value& index) {
  if (base.is<TileValue>() || base.is<Device>()) return index_tile(*this, base, index);
  if (base.is<Builtin>() && base.as<Builtin>()->name.starts_with("T.")) return bracketed_type(*this, base, index);
  // Annotations such as list[int] stand for their base.
  if (base.is<Unknown>() || base.is<Class>() || base.is<Library>() || base.is<Builtin>()) return base;
  if (auto* table = base.as<Table>()) {
    if (const Value* found = find(*table, index)) return *found;
    throw raised("KeyError", fmt::format("the dict has no key {}", repr(index)));
  }
  if (base.is<Instance>() && base.as<Instance>()->type->find("__getitem__") != nullptr)
    return call_method(base, "__getitem__", {index});
  if (run_time_expr(index) && base.is<Sequence>()) {
    throw wrong_type(index, "an index of a Python list")
        .help("every loop variable of a kernel is a run-time value, even in T.unroll");
  }
  const auto* sequence = base.as<Sequence>();
  const auto* slice = index.as<Bounds>();
  if (sequence != nullptr && slice == nullptr)
    return sequence->items[position_in(*this, sequence->items.size(), index)];
  if (base.is_none() || base.real()) throw wrong_type(base, "a buffer or a list to index");
  const Values all = items(base);
  if (slice == nullptr) return all[position_in(*this, all.size(), index)];
  const Values part = sliced(*this, all, *slice);
  if (base.text()) return call_method(text(""), "join", {tuple(part)});
  return sequence != nullptr && sequence->is_list ? list(part) : tuple(part);
}

void Evaluator::set_subscript(const Value& base, const Value& index, const Value& value) {
  if (auto* table = base.as<Table>()) return insert(*table, index, value);
  if (auto* sequence = base.as<Sequence>(); sequence != nullptr && sequence->is_list) {
    sequence->items[position_in(*this, sequence->items.size(), index)] = value;
    return;
  }
  if (base.is<Unknown>() && trace == nullptr) return;
  if (!base.is<TileValue>() && !base.is<Device>()) throw wrong_type(base, "a buffer, a list or a dict");
  const auto* element = index_tile(*this, base, index).as<Device>();
  if (element == nullptr) throw fail("a slice cannot be assigned to").help("use T.copy or T.fill");
  builder().store(element->place->buffer(), element->place->region->mins, to_expr(value));
}

}  // namespace tilec::script
