// The methods of numbers, strings, lists, dicts and sets.

#include "src/script/python/evaluator.h"

namespace tilec::script {
namespace {

Values& items_of(Args args) { return args["self"].as<Sequence>()->items; }
Table& table_of(Args args) { return *args["self"].as<Table>(); }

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
    parts.push_back(ev.text(std::string(text.substr(0, at))));
    text.remove_prefix(at + separator.size());
  }
  parts.push_back(ev.text(std::string(text)));
  return parts;
}

Value split(Evaluator& ev, Args args) {
  std::string text = args.text("self");
  if (!args.has("sep")) std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\t'; }, ' ');
  Values parts = split_at(ev, text, args.text("sep", " "), args.integer("maxsplit", -1));
  if (!args.has("sep")) std::erase_if(parts, [](const Value& part) { return part.text()->empty(); });
  return ev.list(parts);
}

Value replace(Evaluator& ev, Args args) {
  return ev.call_method(args["new"], "join",
                        {ev.list(split_at(ev, args.text("self"), args.text("old"), args.integer("count", -1)))});
}

Value has_affix(Evaluator& ev, Args args) {
  const std::string text = args.text("self");
  return std::ranges::any_of(args["affix"].text() ? Values{args["affix"]} : ev.items(args["affix"]),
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
  std::string text = args.text("self");
  const std::string letters = args.text("chars", " \t\r\n");
  if (args.short_name() != "lstrip") text.erase(text.find_last_not_of(letters) + 1);
  if (args.short_name() != "rstrip") text.erase(0, text.find_first_not_of(letters));
  return ev.text(text);
}

Value change_case(Evaluator& ev, Args args) {
  std::string text = args.text("self");
  const char first = args.short_name() == "lower" ? 'A' : 'a';
  for (char& letter : text) {
    if (letter >= first && letter < first + 26) letter ^= ' ';
  }
  return ev.text(text);
}

Value format_fields(Evaluator& ev, Args args) {
  const std::string pattern = args.text("self");
  std::string out;
  int64_t next = 0;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const bool is_doubled = (pattern[at] == '{' || pattern[at] == '}') && pattern[at + 1] == pattern[at];
    const size_t end = pattern[at] == '{' && !is_doubled ? pattern.find('}', at) : std::string::npos;
    if (end == std::string::npos) {
      out += pattern[is_doubled ? at++ : at];
      continue;
    }
    const std::string field = pattern.substr(at + 1, end - at - 1);
    const std::string name = field.substr(0, field.find(':'));
    const auto position = [&] {
      return name.empty() ? Value(next++) : ev.call(*builtin_name(ev, "int"), {ev.text(name)});
    };
    const Value* keyword = find_named(args.extra, name);
    const Value value = keyword != nullptr ? *keyword : ev.subscript(ev.tuple(args.rest), position());
    out += *ev.text(ev.format(value, field.substr(std::min(name.size() + 1, field.size())))).text();
    at = end;
  }
  return ev.text(out);
}

Value is_digits(Evaluator& /*ev*/, Args args) {
  const std::string text = args.text("self");
  return !text.empty() && text.find_first_not_of("0123456789") == std::string::npos;
}

Value extend(Evaluator& ev, Args args) {
  for (const Value& item : args.short_name() == "append" ? Values{args["item"]} : ev.items(args["item"])) {
    ev.charge(1);
    items_of(args).push_back(item);
  }
  return {};
}

Value insert_item(Evaluator& ev, Args args) {
  Values& items = items_of(args);
  const int64_t at = args.integer("index");
  ev.charge(std::ssize(items) / 32);
  items.insert(items.begin() + std::clamp<int64_t>(at < 0 ? at + std::ssize(items) : at, 0, std::ssize(items)),
               args["item"]);
  return {};
}

Value pop_item(Evaluator& ev, Args args) {
  const int64_t at = args.integer("index", -1);
  const Value item = ev.subscript(args["self"], at);
  Values& items = items_of(args);
  ev.charge(at == -1 ? 0 : std::ssize(items) / 32);
  items.erase(at < 0 ? items.end() + at : items.begin() + at);
  return item;
}

Value search(Evaluator& ev, Args args) {
  const auto matches = [&](const Value& item) { return ev.equal(item, args["item"]); };
  const Values items = items_of(args);
  if (args.short_name() == "count") return static_cast<int64_t>(std::ranges::count_if(items, matches));
  const int64_t at = std::ranges::find_if(items, matches) - items.begin();
  if (at == std::ssize(items)) throw ev.raised("ValueError", ev.repr(args["item"]) + " is not in the list");
  if (args.short_name() == "index") return at;
  items_of(args).erase(items_of(args).begin() + at);
  return {};
}

Value reorder(Evaluator& ev, Args args) {
  const Value order = *builtin_name(ev, args.short_name() == "sort" ? "sorted" : "reversed");
  items_of(args) = ev.items(ev.invoke(order, {Values{args["self"]}, args.extra}));
  return {};
}

Value copy(Evaluator& ev, Args args) { return ev.call(*builtin_name(ev, args["self"].type_name()), {args["self"]}); }

Value get_entry(Evaluator& ev, Args args) {
  if (const Value* found = ev.find(table_of(args), args["key"])) return *found;
  if (args.short_name() != "get") ev.insert(table_of(args), args["key"], args["default"]);
  return args["default"];
}

Value pop_entry(Evaluator& ev, Args args) {
  if (ev.find(table_of(args), args["key"]) == nullptr && !args.rest.empty()) return args.rest[0];
  const Value found = ev.subscript(args["self"], args["key"]);
  ev.erase(table_of(args), args["key"]);
  return found;
}

Value list_entries(Evaluator& ev, Args args) {
  Values out;
  for (const auto& [key, value] : table_of(args).entries) {
    out.push_back(args.short_name() == "keys" ? key : args.short_name() == "values" ? value : ev.tuple({key, value}));
  }
  return ev.list(out);
}

Value update(Evaluator& ev, Args args) {
  Table& table = table_of(args);
  for (const Value& source : args.rest) {
    for (const Value& item : ev.items(source.is<Table>() && !table.is_set ? ev.call_method(source, "items") : source)) {
      ev.insert(table, table.is_set ? item : ev.subscript(item, 0), table.is_set ? Value() : ev.subscript(item, 1));
    }
  }
  for (const auto& [name, value] : args.extra) ev.insert(table, ev.text(name), value);
  return {};
}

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
    {"list.append", "self item", extend},
    {"list.copy", "self", copy},
    {"list.count", "self item", search},
    {"list.extend", "self item", extend},
    {"list.index", "self item", search},
    {"list.insert", "self index item", insert_item},
    {"list.pop", "self index?", pop_item},
    {"list.remove", "self item", search},
    {"list.reverse", "self", reorder},
    {"list.sort", "self **", reorder},
    {"tuple.count", "self item", search},
    {"tuple.index", "self item", search},
    {"dict.copy", "self", copy},
    {"dict.get", "self key default?", get_entry},
    {"dict.items", "self", list_entries},
    {"dict.keys", "self", list_entries},
    {"dict.pop", "self key *", pop_entry},
    {"dict.setdefault", "self key default?", get_entry},
    {"dict.update", "self * **", update},
    {"dict.values", "self", list_entries},
    {"set.add", "self key", get_entry},
    {"set.copy", "self", copy},
    {"set.update", "self *", update},
};

}  // namespace

std::optional<Value> method_of(Evaluator& evaluator, const Value& base, const std::string& name) {
  const std::string full_name = (base.text() ? "str" : base.type_name()) + '.' + name;
  const Native* method = find_native(kMethods, full_name);
  if (method == nullptr) return std::nullopt;
  return evaluator.bound(evaluator.builtin(*method, full_name), {base});
}

}  // namespace tilec::script
