// The modules that Tilec provides, and the parts of tilelang, torch and tvm that kernel factories use.

#include "src/script/kernel/trace.h"
#include "src/support/pass_options.h"

namespace tilec::script {
namespace {

using ast::Operator;

Value next_power_of_two(Evaluator& ev, Args args) {
  const int64_t x = args.integer("x");
  if (x < 1) throw ev.fail("{} needs a positive number", args.callee);
  Int power = 1;
  while (power < x) power *= 2;
  return power;
}

Value ceiling_quotient(Evaluator& ev, Args args) {
  const Value raised = ev.binary(Operator::Add, args["a"], ev.binary(Operator::Sub, args["b"], 1));
  return ev.binary(Operator::FloorDiv, raised, args["b"]);
}

Value first_argument(Evaluator& /*ev*/, Args args) { return args["value"]; }

/// A decorator, with or without arguments, that changes nothing that a kernel can see.
Value transparent(Evaluator& ev, Args args) {
  static constexpr Native kIdentity{"identity", "value", first_argument, Reach::Takes};
  const bool decorates =
      args.rest.size() == 1 && (args.rest[0].is<Function>() || args.rest[0].is<Class>() || args.rest[0].is<Unknown>());
  return decorates ? args.rest[0] : ev.builtin(kIdentity, "identity");
}

Value jit(Evaluator& ev, Args args) {
  const Value func = args["func"];
  NamedValues options = args.extra;
  if (args.has("out_idx")) options.emplace_back("out_idx", args["out_idx"]);
  if (func.is_none() || func.integer() || func.is<Sequence>()) {
    if (!func.is_none()) options.emplace_back("out_idx", func);
    return ev.bound(ev.attribute(ev.library("tilelang"), "jit"), {}, options);
  }
  if (!func.is<Function>() && !func.is<TracedKernel>() && !func.is<Unknown>() && !func.is<Class>())
    throw args.wrong("func", "a function");
  if (!func.is<Function>()) return with_jit_options(ev, func, options);
  Function* copy = ev.copy_of(*func.as<Function>());
  copy->role = Function::Role::Jit;
  copy->jit_options = options;
  return copy;
}

Value typed_constant(Evaluator& ev, Args args) {
  return args.has("dtype") ? ev.call(args.dtype("dtype"), {args["value"]}) : ev.device(args.expr("value"));
}

Value limits_of(Evaluator& ev, Args args) {
  const DType dtype = args.dtype("dtype");
  const auto number = [&](Scalar value) { return as_number(ev.device(constant(value))); };
  NamedValues members{
      {"bits", bits_of(dtype)}, {"min", number(lowest_value(dtype))}, {"max", number(highest_value(dtype))}};
  if (is_float(dtype))
    members.emplace_back("eps", Scalar{dtype, Scalar::from_double(dtype, 1).bits + 1}.as_double() - 1);
  return ev.record(args.callee, members);
}

constexpr Native kFunctions[] = {
    {"tilelang.autotune", "* **", transparent},
    {"tilelang.cdiv", "a b", ceiling_quotient},
    {"tilelang.compile", "func out_idx? * **", jit},
    {"tilelang.jit", "func? * out_idx? **", jit},
    {"tilelang.lazy_jit", "func? * out_idx? **", jit},
    {"tilelang.next_power_of_2", "x", next_power_of_two},
    {"tilelang.transform.simplify_prim_func", "*", transparent},
    {"torch.compiler.disable", "* **", transparent},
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
    {"typing.cast", "type value", first_argument, Reach::Picks},
    {"typing.final", "*", transparent},
    {"typing.no_type_check", "*", transparent},
    {"typing.override", "*", transparent},
};

/// Names that only hold other names, or that stand for a class.
constexpr std::string_view kNamespaces =
    " abc.ABC enum.Enum enum.IntEnum enum.StrEnum os.path sys.modules tilelang.PassConfigKey tilelang.autotuner"
    " tilelang.carver tilelang.carver.arch tilelang.carver.arch.driver tilelang.contrib tilelang.contrib.nvcc "
    "tilelang.cpu"
    " tilelang.cuda tilelang.layout tilelang.metal tilelang.rocm tilelang.testing tilelang.transform tilelang.utils"
    " tilelang.webgpu torch.Tensor torch.compiler torch.cuda torch.dtype torch.version tvm.ir tvm.ir.Op tvm.script"
    " tvm.script.ir tvm.target tvm.tir tvm.tir.Buffer tvm.tir.PrimExpr tvm.tir.Var typing.Generic typing.NamedTuple ";

/// Modules whose functions change no plain data that they are given, and keep none of it.
constexpr std::string_view kReadingRoots =
    " json logging math numpy pprint tilelang time torch triton tvm typing warnings ";
constexpr std::string_view kOtherRoots =
    " __future__ abc argparse collections contextlib dataclasses enum functools itertools operator os pathlib sys ";

bool is_listed(std::string_view list, std::string_view word) {
  return list.find(fmt::format(" {} ", word)) != std::string_view::npos;
}

std::string_view root_of(std::string_view path) { return path.substr(0, path.find('.')); }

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
    {"tilelang.autotuner.autotune", "tilelang.autotune"},
    {"tilelang.autotuner.tuner.autotune", "tilelang.autotune"},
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

std::optional<Value> find_in_library(Evaluator& ev, const std::string& path, std::string_view name) {
  const std::string full_name = canonical(fmt::format("{}.{}", path, name));
  const bool is_root = full_name.find('.') == std::string::npos;
  if (is_root || dialect_of(full_name) || is_listed(kNamespaces, full_name)) return ev.library(full_name);
  if (const Native* native = find_native(kFunctions, full_name)) return ev.builtin(*native, full_name);
  const std::string owner = full_name.substr(0, full_name.rfind('.'));
  const std::string member = full_name.substr(owner.size() + 1);
  if (const auto dialect = dialect_of(owner)) return dialect_attribute(ev, *dialect, member);
  if (owner == "tvm.tir") return dialect_attribute(ev, "common", member);
  if (owner == "tilelang.PassConfigKey") {
    const auto key = pass_option_of_member(member);
    return key ? std::optional(ev.text(*key)) : std::nullopt;
  }
  if (const Native* native = find_native(layout_names(), member); native != nullptr && owner.starts_with("tilelang")) {
    return ev.builtin(*native, "T." + member);
  }
  if (const size_t cut = (full_name + '.').find(".intrinsics."); cut != std::string::npos) {
    // However deep the module, what it has is a name of the dialect, and anything else may be a module below it.
    const auto dialect = dialect_of(full_name.substr(0, cut) + ".language");
    if (dialect) return dialect_attribute(ev, *dialect, member).value_or(ev.library(full_name));
  }
  if ((owner == "torch" || owner == "numpy") && parse_dtype(member)) return *parse_dtype(member);
  if (full_name == "tilelang.language.GemmWarpPolicy.Square") return 0;
  if (full_name == "tilelang.language.GemmWarpPolicy.FullRow") return 1;
  if (full_name == "tilelang.language.GemmWarpPolicy.FullCol") return 2;
  for (const auto find : {standard_attribute, record_attribute, machine_attribute}) {
    if (const auto found = find(ev, full_name)) return found;
  }
  return std::nullopt;
}

bool looks_like_dtype(std::string_view name) {
  const size_t digit = name.find_first_of("0123456789");
  return digit != std::string_view::npos &&
         is_listed(" bfloat complex float int qint quint uint ", name.substr(0, digit));
}

}  // namespace

bool is_library_root(std::string_view name) { return is_listed(kReadingRoots, name) || is_listed(kOtherRoots, name); }

bool is_surely_installed(std::string_view path) {
  const std::string name = canonical(std::string(path));
  return root_of(name) != "triton" && (root_of(name) == name || dialect_of(name) || is_listed(kNamespaces, name));
}

bool only_reads(const Library& library) {
  return is_listed(kReadingRoots, root_of(library.path)) && !library.path.starts_with("numpy.random");
}

std::optional<Value> library_attribute(Evaluator& evaluator, Library& library, std::string_view name) {
  if (const Value* known = find_named(library.members, name)) return *known;
  const auto found = find_in_library(evaluator, library.path, name);
  if (found) library.members.emplace_back(name, *found);
  return found;
}

Value unknown_attribute(Evaluator& evaluator, const Library& library, std::string_view name) {
  const auto dialect = dialect_of(library.path);
  const Value value = evaluator.unknown(
      dialect ? missing_name(evaluator, *dialect, std::string(name))
      : canonical(library.path) == "tilelang.PassConfigKey"
          ? evaluator.fail("{}", no_such_pass_config_member(name))
          : evaluator.fail("Tilec cannot evaluate '{}.{}'", library.path, name)
                .help("pass the value that the kernel needs with -D, or let CPython run the file: python -m tilec"));
  value.as<Unknown>()->only_reads = only_reads(library);
  if (only_reads(library) && looks_like_dtype(name)) value.as<Unknown>()->dtype_name = name;
  return value;
}

}  // namespace tilec::script
