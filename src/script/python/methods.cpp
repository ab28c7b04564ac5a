// The methods of numbers, strings, lists, dicts and sets.

#include "src/script/python/evaluator.h"

namespace tilec::script {
namespace {

Values& items_of(Evaluator& ev, Args args) { return ev.require<Sequence>(args["self"], "a list").items; }
Table& table_of(Evaluator& ev, Args args) { return ev.require<Table>(args["self"], "a dict or a set"); }

template <class Kind>
Kind& to_change(Evaluator& ev, Args args) {
  Kind& self = ev.require<Kind>(args["self"], "a list, a dict or a set");
  ev.changing(self);
  return self;
}

constexpr const char* kBlanks = " \t\n\v\f\r\x1c\x1d\x1e\x1f";

Value bit_length(Evaluator& /*ev*/, Args args) {
  int length = 0;
  for (Int rest = *args["self"].integer(); rest != 0; rest /= 2) ++length;
  return length;
}

Value join_items(Evaluator& ev, Args args) {
  std::vector<std::string> parts;
  for (const Value& item : ev.items(args["iterable"])) {
    parts.push_back(ev.to_text(item));
    ev.charge((std::ssize(parts.back()) + std::ssize(*args["self"].text())) / 32);
  }
  return ev.text(join(parts, args.text("self")));
}

Values split_at(Evaluator& ev, std::string_view text, const std::string& separator, int64_t most_cuts) {
  if (separator.empty()) throw ev.fail("the separator is empty");
  Values parts;
  for (size_t at = text.find(separator); at != std::string_view::npos && most_cuts-- != 0; at = text.find(separator)) {
    parts.push_back(ev.text(text.substr(0, at)));
    text.remove_prefix(at + separator.size());
  }
  parts.push_back(ev.text(text));
  return parts;
}

Value split(Evaluator& ev, Args args) {
  if (args.has("sep")) return ev.list(split_at(ev, args.text("self"), args.text("sep"), args.integer("maxsplit", -1)));
  const std::string text = ev.to_ascii(args["self"]);
  Values parts;
  for (size_t at = text.find_first_not_of(kBlanks); at != std::string::npos; at = text.find_first_not_of(kBlanks, at)) {
    const size_t end =
        std::ssize(parts) == args.integer("maxsplit", -1) ? std::string::npos : text.find_first_of(kBlanks, at);
    parts.push_back(ev.text(std::string_view(text).substr(at, end - at)));
    at = end;
  }
  return ev.list(parts);
}

Value replace(Evaluator& ev, Args args) {
  return ev.call_method(ev.text(args.text("new")), "join",
                        {ev.list(split_at(ev, args.text("self"), args.text("old"), args.integer("count", -1)))});
}

Value has_affix(Evaluator& ev, Args args) {
  const std::string text = args.text("self");
  return std::ranges::any_of(args["affix"].type_name() == "tuple" ? ev.items(args["affix"]) : Values{args["affix"]},
                             [&](const Value& affix) {
                               return args.short_name() == "startswith" ? text.starts_with(ev.to_text(affix))
                                                                        : text.ends_with(ev.to_text(affix));
                             });
}

Value remove_affix(Evaluator& ev, Args args) {
  std::string text = args.text("self");
  const std::string affix = args.text("affix");
  if (args.short_name() == "removeprefix" && text.starts_with(affix)) text.erase(0, affix.size());
  if (args.short_name() == "removesuffix" && text.ends_with(affix)) text.resize(text.size() - affix.size());
  return ev.text(text);
}

Value strip(Evaluator& ev, Args args) {
  std::string text = args.has("chars") ? args.text("self") : ev.to_ascii(args["self"]);
  const std::string letters = args.has("chars") ? ev.to_ascii(args["chars"]) : kBlanks;
  if (args.short_name() != "lstrip") text.erase(text.find_last_not_of(letters) + 1);
  if (args.short_name() != "rstrip") text.erase(0, text.find_first_not_of(letters));
  return ev.text(text);
}

Value change_case(Evaluator& ev, Args args) {
  std::string text = ev.to_ascii(args["self"]);
  const char first = args.short_name() == "lower" ? 'A' : 'a';
  for (char& letter : text) {
    if (letter >= first && letter < first + 26) letter ^= ' ';
  }
  return ev.text(text);
}

Value is_digits(Evaluator& ev, Args args) {
  const std::string text = ev.to_ascii(args["self"]);
  return !text.empty() && text.find_first_not_of("0123456789") == std::string::npos;
}

Value extend(Evaluator& ev, Args args) {
  Values& items = to_change<Sequence>(ev, args).items;
  const auto append = [&](const Value& item) {
    ev.charge(1);
    items.push_back(item);
    return true;
  };
  if (args.short_name() == "append") {
    append(args["item"]);
  } else {
    ev.for_each_item(args["item"].is<Sequence>() ? ev.tuple(ev.items(args["item"])) : args["item"], append);
  }
  return {};
}

Value insert_item(Evaluator& ev, Args args) {
  const int64_t at = ev.to_int(args["index"]);
  Values& items = to_change<Sequence>(ev, args).items;
  ev.charge(std::ssize(items) / 32);
  items.insert(items.begin() + std::clamp<int64_t>(at < 0 ? at + std::ssize(items) : at, 0, std::ssize(items)),
               args["item"]);
  return {};
}

Value pop_item(Evaluator& ev, Args args) {
  const int64_t at = args.is_given("index") ? ev.to_int(args["index"]) : -1;
  const Value item = ev.subscript(args["self"], at);
  Values& items = to_change<Sequence>(ev, args).items;
  ev.charge(at == -1 ? 0 : std::ssize(items) / 32);
  items.erase(at < 0 ? items.end() + at : items.begin() + at);
  return item;
}

Value search(Evaluator& ev, Args args) {
  const auto matches = [&](const Value& item) { return ev.equal(item, args["item"]); };
  const Values items = items_of(ev, args);
  if (args.short_name() == "count") return static_cast<int64_t>(std::ranges::count_if(items, matches));
  const int64_t at = std::ranges::find_if(items, matches) - items.begin();
  if (at == std::ssize(items)) throw ev.raised("ValueError", shown(ev, args["item"], true) + " is not in the list");
  if (args.short_name() == "index") return at;
  ev.call_method(args["self"], "pop", {at});
  return {};
}

Value reorder(Evaluator& ev, Args args) {
  const Value order = *builtin_name(ev, args.short_name() == "sort" ? "sorted" : "reversed");
  try {
    const Values ordered = ev.items(ev.invoke(order, {Values{args["self"]}, args.extra}));
    to_change<Sequence>(ev, args).items = ordered;
  } catch (const Raised& raised) {
    // Python would leave the list half sorted.
    throw Diagnostic(raised);
  }
  return {};
}

Value copy(Evaluator& ev, Args args) {
  if (args["self"].is<Unknown>()) throw args.wrong("self", "a value");
  return ev.call(*builtin_name(ev, args["self"].type_name()), {args["self"]});
}

Value clear(Evaluator& ev, Args args) {
  if (args["self"].is<Sequence>()) {
    to_change<Sequence>(ev, args).items.clear();
  } else {
    Table& table = to_change<Table>(ev, args);
    table.entries.clear();
    table.positions.clear();
    ++table.resizes;
  }
  return {};
}

Value get_entry(Evaluator& ev, Args args) {
  if (const Value* found = ev.find(table_of(ev, args), args["key"])) return *found;
  if (args.short_name() != "get") ev.insert(to_change<Table>(ev, args), args["key"], args["default"]);
  return args["default"];
}

Value pop_entry(Evaluator& ev, Args args) {
  if (table_of(ev, args).entries.empty() && !is_plain_data(args["key"])) throw args.wrong("key", "plain data");
  const Value* slot = table_of(ev, args).entries.empty() ? nullptr : ev.find(table_of(ev, args), args["key"]);
  if (slot == nullptr && (args.is_given("default") || args.short_name() == "discard")) return args["default"];
  if (slot == nullptr) throw ev.raised("KeyError", "there is no key " + shown(ev, args["key"], true));
  const Value found = *slot;
  ev.erase(to_change<Table>(ev, args), args["key"]);
  return found;
}

template <DictView::Part kPart>
Value view(Evaluator& ev, Args args) {
  auto* made = ev.make<DictView>();
  made->table = args["self"];
  made->part = kPart;
  return made;
}

Value update(Evaluator& ev, Args args) {
  Table& table = to_change<Table>(ev, args);
  if (!table.is_set && args.rest.size() > 1) throw ev.fail("update takes at most one positional argument");
  for (const Value& source : args.rest) {
    if (source.is<Instance>() && !table.is_set) throw ev.wrong_type(source, "a dict or pairs");
    if (const auto* other = source.as<Table>(); other != nullptr && (table.is_set || !other->is_set)) {
      for (const auto& [key, value] : std::vector(other->entries))
        ev.insert(table, key, table.is_set ? Value() : value);
      continue;
    }
    ev.for_each_item(source, [&](const Value& item) {
      const Values pair = table.is_set ? Values{item, Value()} : ev.items(item);
      if (pair.size() != 2) throw ev.fail("an entry of a dict has a key and a value, not {} items", pair.size());
      ev.insert(table, pair[0], pair[1]);
      return true;
    });
  }
  for (const auto& [name, value] : args.extra) ev.insert(table, ev.text(name), value);
  return {};
}

using enum Reach;

constexpr Native kMethods[] = {
    {"int.bit_length", "self", bit_length},
    {"str.endswith", "self affix", has_affix},
    {"str.format", "self * **", format_fields},
    {"str.isdigit", "self", is_digits},
    {"str.join", "self iterable", join_items},
    {"str.lower", "self", change_case},
    {"str.lstrip", "self chars?", strip},
    {"str.removeprefix", "self affix", remove_affix},
    {"str.removesuffix", "self affix", remove_affix},
    {"str.replace", "self old new count?", replace},
    {"str.rstrip", "self chars?", strip},
    {"str.split", "self sep? maxsplit?", split},
    {"str.startswith", "self affix", has_affix},
    {"str.strip", "self chars?", strip},
    {"str.upper", "self", change_case},
    {"list.append", "self item", extend, Takes},
    {"list.clear", "self", clear, Takes},
    {"list.copy", "self", copy, Parts},
    {"list.count", "self item", search},
    {"list.extend", "self item", extend, Takes},
    {"list.index", "self item", search},
    {"list.insert", "self index item", insert_item, Takes},
    {"list.pop", "self index?", pop_item, Takes},
    {"list.remove", "self item", search, Takes},
    {"list.reverse", "self", reorder, Takes},
    {"list.sort", "self **", reorder, Takes},
    {"tuple.count", "self item", search},
    {"tuple.index", "self item", search},
    {"dict.clear", "self", clear, Takes},
    {"dict.copy", "self", copy, Parts},
    {"dict.get", "self key default?", get_entry, Picks},
    {"dict.items", "self", view<DictView::Part::Items>, Parts},
    {"dict.keys", "self", view<DictView::Part::Keys>, Parts},
    {"dict.pop", "self key default?", pop_entry, Takes},
    {"dict.setdefault", "self key default?", get_entry, Takes},
    {"dict.update", "self * **", update, Takes},
    {"dict.values", "self", view<DictView::Part::Values>, Parts},
    {"set.add", "self key", get_entry, Takes},
    {"set.clear", "self", clear, Takes},
    {"set.copy", "self", copy, Parts},
    {"set.discard", "self key", pop_entry, Takes},
    {"set.remove", "self key", pop_entry, Takes},
    {"set.update", "self *", update, Takes},
};

}  // namespace

const Native* find_method(std::string_view type, std::string_view name) {
  return find_native(kMethods, fmt::format("{}.{}", type, name));
}

std::optional<Value> method_of(Evaluator& evaluator, const Value& base, std::string_view name) {
  if (base.is<Instance>() && !base.text() && !base.integer()) return std::nullopt;
  const Native* method = find_method(base.text() ? "str" : base.integer() ? "int" : base.type_name(), name);
  if (method == nullptr) return std::nullopt;
  return evaluator.bound(evaluator.builtin(*method, std::string(method->name)), {base});
}

}  // namespace tilec::script
