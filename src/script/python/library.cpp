// The parts of Python's standard library, of tilelang and of tvm that kernel factories use.

#include <cmath>
#include <numbers>
#include <numeric>

#include "src/script/kernel/trace.h"

namespace tilec::script {
namespace {

using ast::Operator;

template <double (*kFunction)(double)>
Value real_function(Evaluator& ev, Args args) {
  const double x = ev.to_real(args["x"]);
  if (std::isnan(kFunction(x)) && !std::isnan(x))
    throw ev.raised("ValueError", fmt::format("{} is not defined for {}", args.callee, x));
  return args.has("base") ? kFunction(x) / kFunction(ev.to_real(args["base"])) : kFunction(x);
}

template <double (*kFunction)(double)>
Value rounding(Evaluator& ev, Args args) {
  return args["x"].integer() ? args["x"] : round_to_int(ev, kFunction(ev.to_real(args["x"])));
}

double whole_root(double x) { return std::floor(std::sqrt(x)); }

template <Operator kOperator>
Value operator_function(Evaluator& ev, Args args) {
  return ev.binary(kOperator, args["a"], args["b"]);
}

Value product(Evaluator& ev, Args args) {
  Value total = args.has("start") ? args["start"] : Value(1);
  for (const Value& item : ev.items(args["iterable"])) total = ev.binary(Operator::Mul, total, item);
  return total;
}

Value common_factor(Evaluator& ev, Args args) {
  const bool is_gcd = args.short_name() == "gcd";
  int64_t result = is_gcd ? 0 : 1;
  for (const Value& item : args.rest) {
    const int64_t divisor = std::gcd(result, ev.to_int(item));
    result = is_gcd || divisor == 0 ? divisor : std::abs(ev.to_int(Int{result} / divisor * ev.to_int(item)));
  }
  return result;
}

Value next_power_of_two(Evaluator& /*ev*/, Args args) {
  Int power = 1;
  while (power < args.integer("x")) power *= 2;
  return power;
}

Value ceiling_quotient(Evaluator& ev, Args args) {
  const Value raised = ev.binary(Operator::Add, args["a"], ev.binary(Operator::Sub, args["b"], 1));
  return ev.binary(Operator::FloorDiv, raised, args["b"]);
}

Value reduce(Evaluator& ev, Args args) {
  std::optional<Value> total = args.rest.empty() ? std::nullopt : std::optional(args.rest[0]);
  for (const Value& item : ev.items(args["iterable"])) total = total ? ev.call(args["function"], {*total, item}) : item;
  if (!total) throw ev.fail("reduce() of nothing");
  return *total;
}

Value cartesian_product(Evaluator& ev, Args args) {
  Values rows{ev.tuple({})};
  for (const Value& choices : args.rest) {
    for (const Value& row : std::exchange(rows, {})) {
      for (const Value& choice : ev.items(choices)) rows.push_back(ev.binary(Operator::Add, row, ev.tuple({choice})));
    }
  }
  return ev.list(rows);
}

constexpr Native kIdentity{"identity", "value", [](Evaluator&, Args args) { return args["value"]; }};

/// A decorator, with or without arguments, that changes nothing that a kernel can see.
Value transparent(Evaluator& ev, Args args) {
  const bool decorates = args.rest.size() == 1 && args.rest[0].is<Thing>() && args.short_name() != "wraps";
  return decorates ? args.rest[0] : ev.builtin(kIdentity, "identity");
}

Value dataclass(Evaluator& ev, Args args) {
  auto* type = args["cls"].as<Class>();
  if (type == nullptr) return *library_attribute(ev, "dataclasses", "dataclass");
  type->is_record = true;
  return type;
}

Value replace_fields(Evaluator& ev, Args args) {
  const auto* original = args["object"].as<Instance>();
  if (original == nullptr) throw args.wrong("object", "a dataclass");
  Invocation call{.keywords = args.extra};
  for (const std::string& field : original->type->fields) {
    if (find_named(call.keywords, field) == nullptr)
      call.keywords.emplace_back(field, ev.attribute(args["object"], field));
  }
  return ev.invoke(args.short_name() == "asdict" ? *builtin_name(ev, "dict") : Value(original->type), call);
}

Value named_tuple(Evaluator& ev, Args args) {
  auto* type = ev.make<Class>();
  type->name = args.text("typename");
  type->lineage = {"NamedTuple"};
  type->is_record = true;
  Value fields = args["field_names"];
  if (fields.text()) fields = ev.call_method(ev.call_method(fields, "replace", {ev.text(","), ev.text(" ")}), "split");
  for (const Value& field : ev.items(fields)) type->fields.push_back(ev.to_text(field));
  return type;
}

Value path_function(Evaluator& ev, Args args) {
  std::string path = args.text("path");
  for (const Value& part : args.rest) path += '/' + ev.to_text(part);
  if (args.short_name() == "dirname") path.resize(path.find('/') == std::string::npos ? 0 : path.rfind('/'));
  if (args.short_name() == "basename") path.erase(0, path.rfind('/') + 1);
  return ev.text(path);
}

Value jit(Evaluator& ev, Args args) {
  const Value func = args["func"];
  NamedValues options = args.extra;
  if (args.has("out_idx")) options.emplace_back("out_idx", args["out_idx"]);
  if (func.is_none() || func.integer() || func.is<Sequence>()) {
    if (!func.is_none()) options.emplace_back("out_idx", func);
    return ev.bound(*library_attribute(ev, "tilelang", "jit"), {}, options);
  }
  if (!func.is<Function>()) return with_jit_options(ev, func, options);
  auto* copy = ev.make<Function>();
  *copy = *func.as<Function>();
  copy->role = Function::Role::Jit;
  copy->jit_options = options;
  return copy;
}

Value typed_constant(Evaluator& ev, Args args) {
  return args.has("dtype") ? ev.call(args.dtype("dtype"), {args["value"]}) : ev.device(args.expr("value"));
}

Value limits_of(Evaluator& ev, Args args) {
  const DType dtype = args.dtype("dtype");
  const auto number = [&](Scalar value) {
    return is_unsigned_int(dtype) ? Value(Int{value.bits}) : as_number(ev, ev.device(constant(value)));
  };
  NamedValues members{
      {"bits", bits_of(dtype)}, {"min", number(lowest_value(dtype))}, {"max", number(highest_value(dtype))}};
  if (is_float(dtype))
    members.emplace_back("eps", Scalar{dtype, Scalar::from_double(dtype, 1).bits + 1}.as_double() - 1);
  return ev.record(args.callee, members);
}

Value nothing(Evaluator& /*ev*/, Args /*args*/) { return {}; }

constexpr Native kFunctions[] = {
    {"abc.abstractmethod", "*", transparent},
    {"collections.namedtuple", "typename field_names", named_tuple},
    {"dataclasses.asdict", "object", replace_fields},
    {"dataclasses.dataclass", "cls? **", dataclass},
    {"dataclasses.field", "**", [](Evaluator& ev, Args args) { return ev.record("dataclasses.Field", args.extra); }},
    {"dataclasses.replace", "object **", replace_fields},
    {"enum.auto", "", nothing},
    {"functools.cache", "*", transparent},
    {"functools.lru_cache", "* **", transparent},
    {"functools.partial", "func * **",
     [](Evaluator& ev, Args args) { return ev.bound(args["func"], args.rest, args.extra); }},
    {"functools.reduce", "function iterable *", reduce},
    {"functools.wraps", "* **", transparent},
    {"itertools.product", "*", cartesian_product},
    {"math.ceil", "x", rounding<::ceil>},
    {"math.cos", "x", real_function<::cos>},
    {"math.exp", "x", real_function<::exp>},
    {"math.fabs", "x", real_function<::fabs>},
    {"math.floor", "x", rounding<::floor>},
    {"math.gcd", "*", common_factor},
    {"math.isinf", "x", [](Evaluator& ev, Args args) -> Value { return std::isinf(ev.to_real(args["x"])); }},
    {"math.isnan", "x", [](Evaluator& ev, Args args) -> Value { return std::isnan(ev.to_real(args["x"])); }},
    {"math.isqrt", "x", [](Evaluator& ev, Args args) { return round_to_int(ev, whole_root(ev.to_real(args["x"]))); }},
    {"math.lcm", "*", common_factor},
    {"math.log", "x base?", real_function<::log>},
    {"math.log10", "x", real_function<::log10>},
    {"math.log2", "x", real_function<::log2>},
    {"math.pow", "a b",
     [](Evaluator& ev, Args args) { return ev.binary(Operator::Pow, ev.to_real(args["a"]), args["b"]); }},
    {"math.prod", "iterable start?", product},
    {"math.sin", "x", real_function<::sin>},
    {"math.sqrt", "x", real_function<::sqrt>},
    {"math.tanh", "x", real_function<::tanh>},
    {"math.trunc", "x", rounding<::trunc>},
    {"operator.add", "a b", operator_function<Operator::Add>},
    {"operator.mul", "a b", operator_function<Operator::Mul>},
    // The environment looks empty, so that a kernel depends on its file and arguments alone.
    {"os.getenv", "key default?", [](Evaluator&, Args args) { return args["default"]; }},
    {"os.path.abspath", "path", path_function},
    {"os.path.basename", "path", path_function},
    {"os.path.dirname", "path", path_function},
    {"os.path.join", "path *", path_function},
    {"tilelang.cdiv", "a b", ceiling_quotient},
    {"tilelang.compile", "func out_idx? * **", jit},
    {"tilelang.jit", "func? * out_idx? **", jit},
    {"tilelang.lazy_jit", "func? * out_idx? **", jit},
    {"tilelang.next_power_of_2", "x", next_power_of_two},
    {"torch.finfo", "dtype", limits_of},
    {"torch.iinfo", "dtype", limits_of},
    {"triton.cdiv", "a b", ceiling_quotient},
    {"triton.next_power_of_2", "x", next_power_of_two},
    {"tvm.DataType", "dtype", [](Evaluator&, Args args) -> Value { return args.dtype("dtype"); }},
    {"tvm.ir.Op.get", "name", [](Evaluator&, Args args) { return args["name"]; }},
    {"tvm.script.ir.ir_module", "* **", transparent},
    {"tvm.target.Target", "target", [](Evaluator&, Args args) { return args["target"]; }},
    {"tvm.tir.FloatImm", "dtype value", typed_constant},
    {"tvm.tir.IntImm", "dtype value", typed_constant},
    {"tvm.tir.const", "value dtype?", typed_constant},
    {"typing.cast", "type value", [](Evaluator&, Args args) { return args["value"]; }},
    {"warnings.warn", "* **", nothing},
};

/// Names that only hold other names, or that stand for a class.
constexpr std::string_view kNamespaces[] = {"abc.ABC",
                                            "enum.Enum",
                                            "enum.IntEnum",
                                            "os.path",
                                            "tilelang.PassConfigKey",
                                            "tilelang.cpu",
                                            "tilelang.cuda",
                                            "tilelang.layout",
                                            "tilelang.metal",
                                            "tilelang.rocm",
                                            "tilelang.transform",
                                            "tilelang.utils",
                                            "tilelang.webgpu",
                                            "tilelang.carver",
                                            "tilelang.contrib",
                                            "tilelang.contrib.nvcc",
                                            "tilelang.carver.arch",
                                            "tilelang.carver.arch.driver",
                                            "torch.Tensor",
                                            "torch.cuda",
                                            "torch.dtype",
                                            "torch.version",
                                            "tvm.ir",
                                            "tvm.ir.Op",
                                            "tvm.script",
                                            "tvm.script.ir",
                                            "tvm.target",
                                            "tvm.tir",
                                            "tvm.tir.Buffer",
                                            "tvm.tir.PrimExpr",
                                            "tvm.tir.Var",
                                            "typing.NamedTuple"};

/// Other paths to the same things: a prefix and what it stands for.
constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
    {"tilelang.tvm", "tvm"},
    {"tvm.tirx", "tvm.tir"},
    {"tvm.tir.op", "tvm.tir"},
    {"tvm.tir.Op", "tvm.ir.Op"},
    {"tvm.script.tirx", "tilelang.language.common"},
    {"tvm.script.tir", "tilelang.language.common"},
    {"tvm.runtime.DataType", "tvm.DataType"},
    {"tilelang.DataType", "tvm.DataType"},
    {"tilelang.language.dtypes", "tilelang.language.common"},
    {"tilelang.intrinsics", "tilelang.cuda.intrinsics"},
    {"tilelang.cuda.intrinsics.macro.wgmma_macro_generator.TensorCoreIntrinEmitter",
     "tilelang.language.WGMMATensorCoreIntrinEmitter"},
    {"tilelang.math", "tilelang"},
    {"tilelang.transform.pass_config", "tilelang.transform"},
    {"tilelang.transform.PassConfigKey", "tilelang.PassConfigKey"},
    {"tilelang.tileop.base.GemmWarpPolicy", "tilelang.language.GemmWarpPolicy"},
};

std::string canonical(std::string path) {
  for (const auto& [alias, meaning] : kAliases) {
    if ((path + '.').starts_with(std::string(alias) + '.')) path.replace(0, alias.size(), meaning);
  }
  return path;
}

/// "tl.enable_fast_math" for TL_ENABLE_FAST_MATH.
std::string pass_config_key(std::string name) {
  if (name == "TL_DISABLE_SAFE_MEMORY_ACCESS") return "tl.disable_safe_memory_legalize";
  for (char& letter : name) {
    if (letter >= 'A' && letter <= 'Z') letter ^= ' ';
  }
  if (const size_t cut = name.find('_'); cut != std::string::npos) name[cut] = '.';
  return name;
}

std::optional<Value> library_constant(Evaluator& ev, const std::string& full_name) {
  if (full_name == "tilelang.language.GemmWarpPolicy.Square") return 0;
  if (full_name == "tilelang.language.GemmWarpPolicy.FullRow") return 1;
  if (full_name == "tilelang.language.GemmWarpPolicy.FullCol") return 2;
  if (full_name == "math.pi") return std::numbers::pi;
  if (full_name == "math.e") return std::numbers::e;
  if (full_name == "math.inf") return HUGE_VAL;
  if (full_name == "math.nan") return std::nan("");
  if (full_name == "sys.maxsize") return int64_t{INT64_MAX};
  if (full_name == "typing.TYPE_CHECKING") return false;
  if (full_name == "os.environ") return ev.make<Table>();
  if (full_name == "functools.cached_property") return builtin_name(ev, "property");
  return machine_attribute(ev, full_name);
}

}  // namespace

bool is_library_root(std::string_view name) {
  constexpr std::string_view kRoots[] = {
      "__future__", "abc",     "argparse", "collections", "contextlib", "dataclasses", "enum",    "functools",
      "itertools",  "logging", "math",     "numpy",       "operator",   "os",          "pathlib", "sys",
      "tilelang",   "time",    "torch",    "triton",      "tvm",        "typing",      "warnings"};
  return std::ranges::count(kRoots, name) > 0;
}

std::optional<Value> library_attribute(Evaluator& evaluator, const std::string& path, const std::string& name) {
  const std::string full_name = canonical(path + '.' + name);
  const bool is_root = full_name.find('.') == std::string::npos;
  if (is_root || dialect_of(full_name) || std::ranges::count(kNamespaces, full_name) > 0)
    return evaluator.library(full_name);
  if (const Native* native = find_native(kFunctions, full_name)) return evaluator.builtin(*native, full_name);
  const std::string owner = full_name.substr(0, full_name.rfind('.'));
  const std::string member = full_name.substr(owner.size() + 1);
  if (const auto dialect = dialect_of(owner)) return dialect_attribute(evaluator, *dialect, member);
  if (owner == "tvm.tir") return dialect_attribute(evaluator, "common", member);
  if (owner == "tilelang.PassConfigKey") return evaluator.text(pass_config_key(member));
  if (const Native* native = find_native(layout_names(), member); native != nullptr && owner.starts_with("tilelang")) {
    return evaluator.builtin(*native, "T." + member);
  }
  if (const size_t cut = (full_name + '.').find(".intrinsics."); cut != std::string::npos) {
    // However deep the module, what it has is a name of the dialect, and anything else may be a module below it.
    const auto dialect = dialect_of(full_name.substr(0, cut) + ".language");
    if (dialect) return dialect_attribute(evaluator, *dialect, member).value_or(evaluator.library(full_name));
  }
  if (owner == "numpy" && member != "ceil" && member != "floor") {
    if (const auto same = library_attribute(evaluator, "math", member)) return same;
  }
  if ((owner == "torch" || owner == "numpy") && parse_dtype(member)) return *parse_dtype(member);
  return library_constant(evaluator, full_name);
}

}  // namespace tilec::script
