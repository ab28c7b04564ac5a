// Keys, indices and slices.

#include <cmath>

#include "src/script/kernel/vectors.h"
#include "src/script/python/classes.h"

namespace tilec::script {
namespace {

size_t position_in(Evaluator& ev, size_t size, const Value& index) {
  const int64_t at = ev.to_int(index);
  const auto length = static_cast<int64_t>(size);
  if (at < -length || at >= length)
    throw ev.raised("IndexError", fmt::format("index {} is out of range for {} items", at, size));
  return at < 0 ? at + length : at;
}

Values sliced(Evaluator& ev, const Values& items, const Bounds& slice) {
  const int64_t step = slice.step.is_none() ? 1 : ev.to_int(slice.step);
  if (step == 0) throw ev.raised("ValueError", "the step of a slice cannot be 0");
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

size_t Evaluator::hash(const Value& key) {
  const auto level = deeper();
  // It may equal a number, a string or a tuple of ours.
  if (key.is<Foreign>()) return plain(key).is<Foreign>() ? 0 : hash(plain(key));
  if (const auto method = special_method(key, "__hash__")) {
    if (method->is_none()) throw raised("TypeError", fmt::format("a '{}' cannot be a key", key.type_name()));
    const Value code = call(*method);
    return code.is<Hash>() ? code.as<Hash>()->code : hash(to_int(code));
  }
  if (const auto number = as_number(key).real()) {
    if (std::isnan(*number)) throw fail("NaN cannot be a key");
    return std::hash<double>()(*number);
  }
  if (const auto text = key.is<Unknown>() ? std::string_view(key.as<Unknown>()->dtype_name) : key.text()) {
    if (key.is<Unknown>() && text->empty()) throw wrong_type(key, "a key");
    charge(std::ssize(*text) / 32);
    const auto dtype = parse_dtype(*text);
    return std::hash<std::string_view>()(dtype ? name_of(*dtype) : *text);
  }
  if (key.type_name() == "list" || (key.is<Table>() && !key.as<Table>()->is_frozen))
    throw raised("TypeError", fmt::format("a {} cannot be a key", key.type_name()));
  if (key.is<DictView>() || key.is<Bounds>() || key.is<Hash>() || run_time_expr(key)) throw wrong_type(key, "a key");
  size_t code = 0;
  if (key.is<Sequence>() || key.is<Table>()) {
    for (const Value& item : unordered_items(key)) code = code * (key.is<Table>() ? 1 : 31) + hash(item);
  }
  return code;
}

Value* Evaluator::find(Table& table, const Value& key) {
  const size_t code = hash(key);
  const int64_t resizes = table.resizes;
  std::vector<size_t> candidates;
  for (auto [at, end] = table.positions.equal_range(code); at != end; ++at) candidates.push_back(at->second);
  std::ranges::sort(candidates);
  for (const size_t position : candidates) {
    const bool is_found = equal(Value(table.entries[position].first), key);
    if (table.resizes != resizes) throw fail("comparing keys has changed this {}", table.type_name());
    if (is_found) return &table.entries[position].second;
  }
  return nullptr;
}

void Evaluator::insert(Table& table, const Value& key, const Value& value) {
  if (Value* slot = find(table, key)) {
    *slot = value;
    return;
  }
  const size_t code = hash(key);
  table.positions.emplace(code, table.entries.size());
  table.entries.emplace_back(key, value);
  ++table.resizes;
}

void Evaluator::erase(Table& table, const Value& key) {
  const Value* slot = find(table, key);
  const auto entry = std::ranges::find(table.entries, slot, [](const auto& pair) { return &pair.second; });
  if (entry == table.entries.end()) return;
  const size_t position = entry - table.entries.begin();
  charge(std::ssize(table.entries) / 8);
  table.entries.erase(entry);
  std::erase_if(table.positions, [&](const auto& pair) { return pair.second == position; });
  for (auto& pair : table.positions) pair.second -= pair.second > position ? 1 : 0;
  ++table.resizes;
}

Value Evaluator::subscript(const Value& base, const Value& given) {
  if (base.is<Foreign>()) return host->ask("get_item", {base, given});
  const Value index = base.is<Table>() ? given : plain(given);
  if (base.is<TileValue>() || base.is<Device>()) return index_tile(*this, base, index);
  if (base.is<Builtin>() && base.as<Builtin>()->name.starts_with("T.")) return bracketed_type(*this, base, index);
  if (base.is<Unknown>()) {
    // An index of ours could be kept or changed, unless it is a type in an annotation.
    if (!base.as<Unknown>()->only_reads && index.is<Thing>()) throw wrong_type(base, "a value");
    return operate_on(base);
  }
  if (auto* type = base.as<Class>(); type != nullptr && type->family == Class::Family::Enum)
    return enumerator_named(*this, *type, index);
  const bool is_generic = base.is<Class>() ? has_base(*base.as<Class>(), "typing.Generic")
                                           : base.is<Library>() && base.as<Library>()->path == "typing.Generic";
  if (is_generic) return base;
  if (const auto method = special_method(base, "__getitem__")) return call(*method, {index});
  if (auto* table = base.as<Table>(); table != nullptr && !table->is_set) {
    if (const Value* found = find(*table, index)) return *found;
    throw raised("KeyError", "the dict has no key " + shown(*this, index, true));
  }
  if (run_time_expr(index) && base.is<Sequence>()) {
    throw wrong_type(index, "an index of a Python list")
        .help("every loop variable of a kernel is a run-time value, even in T.unroll");
  }
  const auto* sequence = base.as<Sequence>();
  const auto* slice = index.is<Bounds>() && !index.as<Bounds>()->is_range ? index.as<Bounds>() : nullptr;
  if (sequence != nullptr && slice == nullptr)
    return sequence->items[position_in(*this, sequence->items.size(), index)];
  const bool is_range = base.type_name() == "range" && base.is<Bounds>() && slice == nullptr;
  if (sequence == nullptr && !base.text() && !is_range) throw wrong_type(base, "a buffer or a list to index");
  const Values all = items(base);
  if (slice == nullptr) return all[position_in(*this, all.size(), index)];
  const Values part = sliced(*this, all, *slice);
  if (base.text()) return call_method(text(""), "join", {tuple(part)});
  return sequence->is_list ? list(part) : tuple(part);
}

void Evaluator::set_subscript(const Value& base, const Value& index, const Value& value) {
  if (auto* foreign = base.as<Foreign>()) {
    changing(*foreign);
    host->ask("set_item", {base, index, value});
    return;
  }
  if (auto* table = base.as<Table>(); table != nullptr && !table->is_set) {
    changing(*table);
    return insert(*table, index, value);
  }
  if (auto* sequence = base.as<Sequence>(); sequence != nullptr && sequence->is_list) {
    const size_t position = position_in(*this, sequence->items.size(), index);
    changing(*sequence);
    sequence->items[position] = value;
    return;
  }
  if (const auto method = special_method(base, "__setitem__")) {
    call(*method, {index, value});
    return;
  }
  if (!base.is<TileValue>() && !base.is<Device>()) throw wrong_type(base, "a buffer, a list or a dict");
  const Value place = index_tile(*this, base, plain(index));
  const auto* element = place.as<Device>();
  if (element == nullptr) return assign_slice(*this, *place.as<TileValue>()->tile, plain(value));
  if (element->expr.kind() == NodeKind::Shuffle)
    return scatter(*this, element->expr, plain(value), element->place.has_value());
  const Buffer& buffer = element->place->buffer();
  builder().store(buffer, element->place->region->mins, stored_value(*this, buffer->dtype, plain(value)));
}

}  // namespace tilec::script
