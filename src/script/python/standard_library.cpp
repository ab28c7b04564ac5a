// The parts of math, functools, itertools, operator, os and sys that kernel factories use.

#include <cmath>
#include <filesystem>
#include <numbers>
#include <numeric>

#include "src/script/python/evaluator.h"
#include "src/support/platform.h"

namespace tilec::script {
namespace {

using ast::Operator;

/// NumPy gives NaN or an infinity where `math` raises an exception, which Tilec does not follow.
double checked(Evaluator& ev, Args args, double x, double result) {
  if (std::isfinite(result) || std::isnan(x) || (std::isinf(x) && !std::isnan(result))) return result;
  const std::string message = fmt::format("{} is not defined for {}", args.callee, x);
  if (args.callee.starts_with("numpy")) throw ev.fail("{}", message);
  throw ev.raised(args.short_name() == "exp" ? "OverflowError" : "ValueError", message);
}

template <double (*kFunction)(double)>
Value real_function(Evaluator& ev, Args args) {
  const auto apply = [&](std::string_view name) {
    const double x = ev.to_real(args[name]);
    return checked(ev, args, x, kFunction(x));
  };
  const double result = apply("x");
  return args.is_given("base") ? ev.binary(Operator::Div, result, apply("base")) : result;
}

template <double (*kFunction)(double)>
Value rounding(Evaluator& ev, Args args) {
  return args["x"].integer() ? *args["x"].integer() : round_to_int(ev, kFunction(ev.to_real(args["x"])));
}

Value whole_root(Evaluator& ev, Args args) {
  const int64_t x = args.integer("x");
  if (x < 0) throw ev.raised("ValueError", "math.isqrt is not defined for a negative number");
  auto root = static_cast<Int>(std::sqrt(static_cast<double>(x))) + 1;
  while (root * root > x) --root;
  return root;
}

Value real_power(Evaluator& ev, Args args) {
  const double base = ev.to_real(args["a"]);
  if (base == 0 && ev.to_real(args["b"]) < 0) throw ev.fail("math.pow is not defined for these");
  return ev.binary(Operator::Pow, base, ev.to_real(args["b"]));
}

template <Operator kOperator>
Value operator_function(Evaluator& ev, Args args) {
  return ev.binary(kOperator, args["a"], args["b"]);
}

Value product(Evaluator& ev, Args args) {
  Value total = args.is_given("start") ? args["start"] : Value(1);
  ev.for_each_item(args["iterable"], [&](const Value& item) {
    total = ev.binary(Operator::Mul, total, item);
    return true;
  });
  // NumPy's product of nothing is a float, and its integers have 64 bits.
  if (args.callee == "numpy.prod" &&
      (ev.length(args["iterable"]) == 0 || (total.integer() && ev.to_int(total) == INT64_MIN)))
    throw ev.fail("Tilec cannot evaluate this numpy.prod");
  return total;
}

Value common_factor(Evaluator& ev, Args args) {
  const bool is_gcd = args.short_name() == "gcd";
  int64_t result = is_gcd ? 0 : 1;
  for (const Value& item : args.rest) {
    const int64_t size = ev.to_int(ev.call(*builtin_name(ev, "abs"), {ev.to_int(item)}));
    const int64_t divisor = std::gcd(result, size);
    result = is_gcd || divisor == 0 ? divisor : ev.to_int(Int{result} / divisor * size);
  }
  return result;
}

Value reduce(Evaluator& ev, Args args) {
  std::optional<Value> total = args.is_given("initial") ? std::optional(args["initial"]) : std::nullopt;
  ev.for_each_item(args["iterable"], [&](const Value& item) {
    total = total ? ev.call(args["function"], {*total, item}) : item;
    return true;
  });
  if (!total) throw ev.raised("TypeError", "reduce() of nothing");
  return *total;
}

Value cartesian_product(Evaluator& ev, Args args) {
  Values axes;
  for (const Value& choices : args.rest) axes.push_back(ev.tuple(ev.items(choices)));
  return ev.iterator(axes, [axes, count = int64_t{0}](Evaluator& ev) mutable -> std::optional<Value> {
    Values row(axes.size());
    int64_t rest = count++;
    for (size_t axis = axes.size(); axis-- > 0; rest /= ev.length(axes[axis])) {
      if (ev.length(axes[axis]) == 0) return std::nullopt;
      row[axis] = ev.subscript(axes[axis], rest % ev.length(axes[axis]));
    }
    return rest == 0 ? std::optional(ev.tuple(row)) : std::nullopt;
  });
}

Value chain(Evaluator& ev, Args args) {
  const Value parts = ev.iterate(ev.tuple(args.rest));
  const Value open = ev.list({ev.iterate(ev.tuple({}))});
  return ev.iterator({parts, open}, [parts, open](Evaluator& ev) -> std::optional<Value> {
    while (true) {
      Value& source = ev.require<Sequence>(open, "an iterator").items[0];
      if (const auto item = ev.next(source)) return item;
      const auto part = ev.next(parts);
      if (!part) return std::nullopt;
      source = ev.iterate(*part);
    }
  });
}

Value with_memo(Evaluator& ev, Args args) {
  const Function& function = ev.require<Function>(args["function"], "a function");
  if (function.memo != nullptr || function.method != Function::Method::Bound)
    throw args.wrong("function", "a plain function");
  Function* copy = ev.copy_of(function);
  if (args.has("maxsize") && args.integer("maxsize") <= 0) return copy;
  copy->memo = ev.make<Memo>();
  copy->memo->results = ev.make<Table>();
  if (args.has("maxsize")) copy->memo->capacity = args.integer("maxsize");
  return copy;
}

constexpr Native kCache{"functools.cache", "function maxsize?", with_memo};

Value lru_cache(Evaluator& ev, Args args) {
  constexpr int kUsualSize = 128;
  const Value cache = ev.builtin(kCache, "functools.cache");
  const Value size = args["maxsize"];
  if (size.is<Thing>()) return ev.call(cache, {size, kUsualSize});
  return ev.bound(cache, {}, {{"maxsize", args.is_given("maxsize") ? size : kUsualSize}});
}

Value take_name(Evaluator& ev, Args args) {
  Function& wrapper = ev.require<Function>(args["wrapper"], "a function");
  const Function& wrapped = ev.require<Function>(args["wrapped"], "a function");
  ev.changing(wrapper);
  for (const auto& [name, value] : NamedValues(wrapped.members)) set_named(wrapper.members, name, value);
  set_named(wrapper.members, "__name__", ev.attribute(args["wrapped"], "__name__"));
  set_named(wrapper.members, "__wrapped__", args["wrapped"]);
  return &wrapper;
}

Value wraps(Evaluator& ev, Args args) {
  static constexpr Native kTakeName{"wraps", "wrapped wrapper", take_name};
  return ev.bound(ev.builtin(kTakeName, "functools.update_wrapper"), {args["wrapped"]});
}

Value partial(Evaluator& ev, Args args) {
  if (args.rest.empty() || is_plain_data(args.rest[0])) throw ev.fail("functools.partial takes a function first");
  return ev.bound(args.rest[0], Values(args.rest.begin() + 1, args.rest.end()), args.extra);
}

Value abstract(Evaluator& ev, Args args) {
  ev.require<Function>(args["function"], "a function").is_abstract = true;
  return args["function"];
}

Value environment(Evaluator& ev) {
  return ev.interned("os.environ", [&] {
    auto* table = ev.make<Table>();
    table->made_at = 0;
    for (char** entry = environment_variables(); *entry != nullptr; ++entry) {
      const std::string_view text = *entry;
      const size_t cut = text.find('=');
      if (cut != std::string_view::npos) ev.insert(*table, ev.text(text.substr(0, cut)), ev.text(text.substr(cut + 1)));
    }
    return table;
  });
}

Value path_function(Evaluator& ev, Args args) {
  namespace fs = std::filesystem;
  fs::path path = args.text("path");
  for (const Value& part : args.rest) path /= ev.to_text(part);
  if (path.string().find("//") != std::string::npos) throw ev.fail("Tilec cannot evaluate a path with doubled slashes");
  const std::string_view name = args.short_name();
  if (name == "abspath" || name == "realpath") {
    std::error_code unresolved;
    path = fs::current_path() / path;
    path = (name == "realpath" ? fs::weakly_canonical(path, unresolved) : path).lexically_normal();
    if (unresolved) throw ev.fail("cannot resolve '{}': {}", args.text("path"), unresolved.message());
    if (!path.has_filename()) path = path.parent_path();
  }
  return ev.text((name == "dirname" ? path.parent_path() : name == "basename" ? path.filename() : path).string());
}

Value warn(Evaluator& ev, Args args) {
  ev.warn(ev.here(), shown(ev, args["message"]));
  return {};
}

using enum Reach;

constexpr Native kStandardFunctions[] = {
    {"abc.abstractmethod", "function", abstract},
    kCache,
    {"functools.lru_cache", "maxsize? typed?", lru_cache},
    {"functools.partial", "* **", partial, Takes},
    {"functools.reduce", "function iterable initial?", reduce, Takes},
    {"functools.wraps", "wrapped", wraps},
    {"itertools.chain", "*", chain, Parts},
    {"itertools.product", "*", cartesian_product, Parts},
    {"math.ceil", "x", rounding<::ceil>},
    {"math.cos", "x", real_function<::cos>},
    {"math.exp", "x", real_function<::exp>},
    {"math.fabs", "x", real_function<::fabs>},
    {"math.floor", "x", rounding<::floor>},
    {"math.gcd", "*", common_factor},
    {"math.isinf", "x", [](Evaluator& ev, Args args) -> Value { return std::isinf(ev.to_real(args["x"])); }},
    {"math.isnan", "x", [](Evaluator& ev, Args args) -> Value { return std::isnan(ev.to_real(args["x"])); }},
    {"math.isqrt", "x", whole_root},
    {"math.lcm", "*", common_factor},
    {"math.log", "x base?", real_function<::log>},
    {"math.log10", "x", real_function<::log10>},
    {"math.log2", "x", real_function<::log2>},
    {"math.pow", "a b", real_power},
    {"math.prod", "iterable * start?", product, Parts},
    {"math.sin", "x", real_function<::sin>},
    {"math.sqrt", "x", real_function<::sqrt>},
    {"math.tanh", "x", real_function<::tanh>},
    {"math.trunc", "x", rounding<::trunc>},
    {"numpy.exp", "x", real_function<::exp>},
    {"numpy.log", "x", real_function<::log>},
    {"numpy.log2", "x", real_function<::log2>},
    {"numpy.prod", "iterable", product},
    {"numpy.sqrt", "x", real_function<::sqrt>},
    {"operator.add", "a b", operator_function<Operator::Add>, Parts},
    {"operator.mul", "a b", operator_function<Operator::Mul>, Parts},
    {"operator.sub", "a b", operator_function<Operator::Sub>, Parts},
    {"os.getenv", "key default?",
     [](Evaluator& ev, Args args) {
       return ev.call_method(environment(ev), "get", {ev.text(args.text("key")), args["default"]});
     },
     Picks},
    {"os.path.abspath", "path", path_function},
    {"os.path.basename", "path", path_function},
    {"os.path.dirname", "path", path_function},
    {"os.path.join", "path *", path_function},
    {"os.path.realpath", "path", path_function},
    {"warnings.warn", "message * **", warn},
};

}  // namespace

std::optional<Value> standard_attribute(Evaluator& evaluator, const std::string& full_name) {
  if (const Native* native = find_native(kStandardFunctions, full_name)) return evaluator.builtin(*native, full_name);
  const auto is_constant = [&](std::string_view name) {
    return full_name == fmt::format("math.{}", name) || full_name == fmt::format("numpy.{}", name);
  };
  if (is_constant("pi")) return std::numbers::pi;
  if (is_constant("e")) return std::numbers::e;
  if (is_constant("inf")) return HUGE_VAL;
  if (is_constant("nan")) return std::nan("");
  if (full_name == "sys.maxsize") return int64_t{INT64_MAX};
  if (full_name == "sys.path") return evaluator.search_path();
  if (full_name == "typing.TYPE_CHECKING") return false;
  if (full_name == "os.environ") return environment(evaluator);
  if (full_name == "functools.cached_property") return builtin_name(evaluator, full_name);
  return std::nullopt;
}

}  // namespace tilec::script
