// Iterating over values.

#include "src/script/kernel/trace.h"

namespace tilec::script {
namespace {

bool is_range(const Value& value) { return value.is<Bounds>() && value.as<Bounds>()->is_range; }

Value table_iterator(Evaluator& ev, const Value& source, DictView::Part part) {
  const Table& table = ev.require<Table>(source, "a dict");
  if (table.is_set && table.entries.size() > 1)
    throw ev.fail("the order of a set is not defined").help("use sorted(...), a list or a tuple");
  return ev.iterator(
      {source}, [source, part, at = size_t{0}, resizes = table.resizes](Evaluator& ev) mutable -> std::optional<Value> {
        const Table& now = ev.require<Table>(source, "a dict");
        if (now.resizes != resizes)
          throw ev.fail("this {} changes its keys while it is iterated over", now.type_name());
        if (at == now.entries.size()) return std::nullopt;
        const auto [key, value] = now.entries[at++];
        return part == DictView::Part::Keys ? key : part == DictView::Part::Values ? value : ev.tuple({key, value});
      });
}

}  // namespace

Value Evaluator::iterator(Values sources, Iterator::Advance advance) {
  auto* made = make<Iterator>();
  made->sources = std::move(sources);
  made->advance = std::move(advance);
  return made;
}

Value Evaluator::iterate(const Value& value) {
  using Next = std::optional<Value>;
  if (value.is<Iterator>()) return value;
  if (value.is<Foreign>()) {
    return iterator({}, [source = host->ask("iterate", {value})](Evaluator& ev) {
      const Values item = ev.items(ev.host->ask("next_item", {source}));
      return item.empty() ? std::nullopt : Next(item[0]);
    });
  }
  if (value.is<Table>()) return table_iterator(*this, value, DictView::Part::Keys);
  if (const auto* view = value.as<DictView>()) return table_iterator(*this, view->table, view->part);
  if (const auto method = special_method(value, "__iter__"))
    return &require<Iterator>(call(*method), "an iterator that Tilec knows");
  if (value.is<Sequence>()) {
    return iterator({value}, [value, at = size_t{0}](Evaluator& ev) mutable {
      const Values& items = ev.require<Sequence>(value, "a list").items;
      return at < items.size() ? Next(items[at++]) : std::nullopt;
    });
  }
  if (value.text()) {
    return iterator({}, [letters = to_ascii(value), at = size_t{0}](Evaluator& ev) mutable {
      return at < letters.size() ? Next(ev.text(std::string_view(letters).substr(at++, 1))) : std::nullopt;
    });
  }
  if (is_range(value)) {
    const Bounds& range = *value.as<Bounds>();
    return iterator(
        {}, [at = Int{to_int(range.start)}, stop = to_int(range.stop), step = to_int(range.step)](Evaluator&) mutable {
          return (step > 0 ? at < stop : at > stop) ? Next(std::exchange(at, at + step)) : std::nullopt;
        });
  }
  if (const auto* type = value.as<Class>(); type != nullptr && type->family == Class::Family::Enum)
    return iterate(tuple(type->enumerators));
  if (value.is<Construct>())
    throw fail("{} makes a run-time loop, which only a kernel or a T.macro can hold", value.type_name());
  if (is_plain_data(value)) throw raised("TypeError", wrong_type(value, "something to iterate over").message());
  throw wrong_type(value, "something to iterate over");
}

std::optional<Value> Evaluator::next(const Value& iterator) {
  Iterator& source = require<Iterator>(iterator, "an iterator");
  const auto level = deeper();
  if (!source.advance) return std::nullopt;
  if (source.is_running) throw fail("this generator is asked for an item while it works out another");
  changing(source);
  std::optional<Value> item;
  try {
    const Override<bool> running(source.is_running, true);
    item = source.advance(*this);
  } catch (const Raised& raised) {
    if (source.frame != nullptr) source.advance = nullptr;
    if (!is_instance(raised.exception, exception_class(*this, "StopIteration"))) throw;
    throw Diagnostic(raised);
  } catch (const Diagnostic&) {
    // Whoever skips the statement must find it, to poison it.
    temporaries.push_back(iterator);
    throw;
  }
  if (!item) source.advance = nullptr;
  return item;
}

void Evaluator::for_each_item(const Value& value, FunctionRef<bool(const Value&)> visit) {
  const Value source = iterate(value);
  for (auto item = next(source); item && visit(*item);) item = next(source);
}

Values Evaluator::items(const Value& value) {
  Values out;
  if (const auto* sequence = value.as<Sequence>()) {
    charge(std::ssize(sequence->items) / 8);
    return sequence->items;
  }
  for_each_item(value, [&](const Value& item) {
    out.push_back(item);
    return true;
  });
  return out;
}

Values Evaluator::unordered_items(const Value& value) {
  if (!value.is<Table>()) return items(value);
  Values keys;
  for (const auto& entry : value.as<Table>()->entries) keys.push_back(entry.first);
  charge(std::ssize(keys) / 8);
  return keys;
}

int64_t Evaluator::length(const Value& value) {
  if (value.is<Foreign>()) return to_int(host->ask("length", {value}));
  if (const auto method = special_method(value, "__len__")) {
    const int64_t size = to_int(call(*method));
    if (size < 0) throw raised("ValueError", "__len__ gives a negative number");
    return size;
  }
  if (const auto* sequence = value.as<Sequence>()) return std::ssize(sequence->items);
  if (const auto* table = value.as<Table>()) return std::ssize(table->entries);
  if (const auto* view = value.as<DictView>()) return length(view->table);
  if (const auto string = value.text()) {
    charge(std::ssize(*string) / 32);
    return std::ranges::count_if(*string, [](char byte) { return (byte & 0xC0) != 0x80; });
  }
  if (is_range(value)) {
    const Bounds& range = *value.as<Bounds>();
    const Int step = to_int(range.step);
    const Int span = (Int{to_int(range.stop)} - to_int(range.start)) * (step > 0 ? 1 : -1);
    return span > 0 ? to_int((span - 1) / (step > 0 ? step : -step) + 1) : 0;
  }
  if (const auto* type = value.as<Class>(); type != nullptr && type->family == Class::Family::Enum)
    return std::ssize(type->enumerators);
  const Diagnostic failure = wrong_type(value, "something with a length");
  if (is_plain_data(value)) throw raised("TypeError", failure.message());
  throw Diagnostic(failure);
}

}  // namespace tilec::script
