#include "tilec/script/dialect.h"

#include <mutex>
#include <set>

#include "src/script/kernel/native_names.h"
#include "src/script/kernel/vectors.h"
#include "src/support/startup.h"

namespace tilec {
namespace {

using namespace script;

struct Registered {
  std::string dialect;
  ScriptFunction function;
  std::string original;  ///< of an alias
  std::string library;   ///< that defines it, if one does
};

/// The names of the common dialect that have no lowering. docs/language.md has them by family.
constexpr const char* kReserved[] = {"Any",
                                     "AnyDType",
                                     "Assert",
                                     "BufferLoad",
                                     "Call",
                                     "CallEffectKind",
                                     "CommReducer",
                                     "IterVar",
                                     "JITFunc",
                                     "KernelLaunchFrame",
                                     "Let",
                                     "ProducerLoad",
                                     "Ptr",
                                     "Range",
                                     "Reduce",
                                     "StringImm",
                                     "While",
                                     "TVMBackendAllocWorkspace",
                                     "TVMBackendFreeWorkspace",
                                     "allocate",
                                     "anylist_getitem",
                                     "anylist_resetitem",
                                     "anylist_setitem_call_cpacked",
                                     "anylist_setitem_call_packed",
                                     "arg",
                                     "axis",
                                     "bind",
                                     "block_name_suffix_context",
                                     "buffer",
                                     "buffer_decl",
                                     "buffer_var",
                                     "call_cpacked",
                                     "call_cpacked_lowered",
                                     "call_kernel",
                                     "call_llvm_intrin",
                                     "call_llvm_pure_intrin",
                                     "call_packed",
                                     "call_packed_lowered",
                                     "create_barriers",
                                     "end_profile_intrinsic",
                                     "env_thread",
                                     "func_name",
                                     "func_ret",
                                     "get_active_lane_mask",
                                     "get_let_value",
                                     "handle_add_byte_offset",
                                     "has_let_value",
                                     "index_map",
                                     "init",
                                     "isnullptr",
                                     "iter_var",
                                     "llvm_lookup_intrinsic_id",
                                     "lookup_param",
                                     "q_multiply_shift",
                                     "q_multiply_shift_per_axis",
                                     "reads",
                                     "ret",
                                     "sblock",
                                     "sblock_alloc_buffer",
                                     "sblock_attr",
                                     "start_profile_intrinsic",
                                     "target",
                                     "tvm_bmma_sync",
                                     "tvm_call_cpacked",
                                     "tvm_call_cpacked_lowered",
                                     "tvm_call_packed",
                                     "tvm_call_packed_lowered",
                                     "tvm_fill_fragment",
                                     "tvm_load_matrix_sync",
                                     "tvm_mma_sync",
                                     "tvm_stack_alloca",
                                     "tvm_stack_make_array",
                                     "tvm_stack_make_shape",
                                     "tvm_store_matrix_sync",
                                     "tvm_struct_get",
                                     "tvm_struct_set",
                                     "tvm_throw_last_error",
                                     "tvm_tuple",
                                     "tvm_warp_activemask",
                                     "undef",
                                     "var",
                                     "vscale",
                                     "where",
                                     "writes",
                                     "BaseTileScheduler",
                                     "PartialFragment",
                                     "WSID",
                                     "WSInstr",
                                     "WSOpRef",
                                     "WSPipeline",
                                     "WSRole",
                                     "WSSchedule",
                                     "WSScope",
                                     "WSSync",
                                     "WSSyncKind",
                                     "annotate_ws_schedule",
                                     "ws_op",
                                     "annotate_host_mapped_buffers",
                                     "gemm_blockscaled",
                                     "validate_gemm_ab_dtypes"};

/// The names that lines of the source define at its top level, apart from the private ones.
std::vector<std::string> public_names(std::string_view source) {
  std::vector<std::string> names;
  for (size_t end = source.find('\n'); end != std::string::npos; end = source.find('\n', end + 1)) {
    std::string_view line = source.substr(end + 1);
    const bool is_definition = line.starts_with("def ") || line.starts_with("class ");
    if (is_definition) line.remove_prefix(line.find(' ') + 1);
    const std::string_view name = line.substr(0, line.find_first_of(" (:\n"));
    const bool is_private = name.starts_with('_') && !name.starts_with("__");
    if ((is_definition || line.substr(name.size()).starts_with(" = ")) && !is_private) names.emplace_back(name);
  }
  return names;
}

struct Registry {
  Registry() {
    libraries["portable"] =
#include "library/portable.inc"
        ;
    libraries["mathematics"] =
#include "library/mathematics.inc"
        ;
    libraries["vectors"] =
#include "library/vectors.inc"
        ;
    for (const auto& [library, source] : libraries) {
      for (const std::string& name : public_names(source)) names[name] = {.dialect = "common", .library = library};
    }
    for (const char* name : kReserved) reserved.emplace(name, "common");
  }

  std::mutex mutex;
  std::map<std::string, std::string> reserved;   ///< names, with their dialects
  std::map<std::string, std::string> libraries;  ///< their sources, by name; entries never change
  std::map<std::string, Registered> names{
      {"Serial", {"common", {}, "serial"}},
      {"Unroll", {"common", {}, "unroll"}},
      {"Vectorized", {"common", {}, "vectorized"}},
      {"symbolic", {"common", {}, "dynamic"}},
      {"c2d_im2col", {"common", {}, "im2col"}},
      {"gemm_v1", {"common", {}, "gemm"}},
      {"cdiv", {"common", {}, "ceildiv"}},
      {"nearbyint", {"common", {}, "round"}},
      {"Min", {"common", {}, "min"}},
      {"Max", {"common", {}, "max"}},
      {"FloorDiv", {"common", {}, "floordiv"}},
      {"FloorMod", {"common", {}, "floormod"}},
      {"inline", {"common", {}, "macro"}},
      {"SizeVar", {"common", {}, "dynamic"}},
      {"boolean", {"common", {}, "bool"}},
      {"get_tvm_dtype", {"common", {}, "dtype"}},
      {"Mod", {"common", {}, "truncmod"}},
      {"fabs", {"common", {}, "abs"}},
  };
};

Registry& registry() {
  static Registry instance;
  return instance;
}

std::optional<Registered> find_registered(const std::string& name) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().names.find(name);
  return found != registry().names.end() ? std::optional(found->second) : std::nullopt;
}

const std::string& library_source(const std::string& name) {
  const std::scoped_lock lock(registry().mutex);
  return registry().libraries.at(name);
}

std::optional<std::string> reserving_dialect(const std::string& name) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().reserved.find(name);
  return found != registry().reserved.end() ? std::optional(found->second) : std::nullopt;
}

using NativeTables = std::vector<std::pair<std::string, std::span<const Native>>>;

/// Guarded by the registry's mutex.
NativeTables& all_native_tables() {
  static NativeTables tables{{"common", declaration_names()},
                             {"common", control_names()},
                             {"common", tile_names()},
                             {"common", scalar_names()},
                             {"common", layout_names().first(3)}};
  return tables;
}

NativeTables native_tables() {
  const std::scoped_lock lock(registry().mutex);
  return all_native_tables();
}

/// Every name but the dtypes, with its dialect. Two dialects may each have their own of one name.
std::multimap<std::string, std::string> all_names() {
  std::multimap<std::string, std::string> names{{"GemmWarpPolicy", "common"}};
  for (const auto& [dialect, table] : native_tables()) {
    for (const Native& native : table) names.emplace(native.name, dialect);
  }
  const std::vector<const Op*> ops = all_ops();
  const std::scoped_lock lock(registry().mutex);
  for (const auto& [name, entry] : registry().names) names.emplace(name, entry.dialect);
  for (const Op* op : ops) {
    if (!names.contains(op->name)) names.emplace(op->name, op->dialect);
  }
  for (const auto& entry : registry().reserved) {
    if (!names.contains(entry.first)) names.insert(entry);
  }
  return names;
}

void add(const std::string& name, Registered entry) {
  const auto tables = native_tables();
  const bool is_native = std::ranges::any_of(tables, [&](const auto& table) {
    const bool meet = table.first == entry.dialect || table.first == "common" || entry.dialect == "common";
    return meet && find_native(table.second, name) != nullptr;
  });
  const std::scoped_lock lock(registry().mutex);
  if (is_native || !registry().names.emplace(name, std::move(entry)).second)
    throw UsageError(fmt::format("the name T.{} is already taken", name));
}

ScriptArgument to_argument(Evaluator& ev, const Value& value) {
  const auto level = ev.deeper();
  ScriptArgument argument;
  if (value.is<Sequence>()) {
    for (const Value& item : ev.items(value)) argument.items.push_back(to_argument(ev, item));
  } else if (const auto* part = value.as<TileValue>()) {
    argument.tile = part->tile;
  } else if (!value.is_none()) {
    argument.value = op_argument(ev, value, ArgUse::Value);
    if (value.is<Device>()) argument.tile = value.as<Device>()->place;
  }
  return argument;
}

Value call_registered(Evaluator& ev, Args args) {
  ScriptCall call{.target = args.target_or("")};
  for (const Value& value : args.rest) call.positional.push_back(to_argument(ev, value));
  for (const auto& [name, value] : args.extra) call.keywords[name] = to_argument(ev, value);
  const ScriptArgument result = find_registered(std::string(args.short_name()))->function(ev.builder(), call);
  return result.tile && !result.value ? ev.tile(*result.tile) : ev.device(result.value);
}

Value call_op(Evaluator& ev, Args args) {
  const Op& op = *find_op(args.short_name());
  Exprs operands;
  for (const Value& value : args.rest) {
    const bool is_raw_buffer = op.effect == Effect::Opaque && value.is<TileValue>();
    operands.push_back(op_argument(ev, value, is_raw_buffer ? ArgUse::Updates : op.use_of(operands.size())));
  }
  if (op.effect == Effect::Pure && op.dialect == "common" && op.result != nullptr)
    return ev.device(T::math(op.name, operands, ev.here()));
  return ev.device(ev.builder().apply(op.name, std::move(operands), args.dtype("dtype", DType::Void)));
}

Value call_reserved(Evaluator& ev, Args args) {
  throw_as(ev, "NotImplementedError",
           ev.fail("{} is not supported yet", args.callee).help("docs/language.md lists what each dialect supports"));
}

constexpr Native kUnsupported{"unsupported", "* **", call_reserved};
constexpr Native kRegistered{"registered", "* **", call_registered};
constexpr Native kOp{"op", "* dtype?", call_op};

}  // namespace

void register_script_name(const std::string& dialect, const std::string& name, ScriptFunction function) {
  add(name, {dialect, std::move(function)});
}

void register_script_library(const std::string& dialect, const std::string& name, std::string_view source) {
  {
    const std::scoped_lock lock(registry().mutex);
    if (!registry().libraries.emplace(name, source).second)
      throw UsageError(fmt::format("there is already a script library named '{}'", name));
  }
  for (const std::string& defined : public_names(source)) add(defined, {.dialect = dialect, .library = name});
}

void register_script_alias(const std::string& dialect, const std::string& name, const std::string& original) {
  if (!all_names().contains(original))
    throw UsageError(fmt::format("there is no T.{} for T.{} to stand for", original, name));
  add(name, {dialect, {}, original});
}

void reserve_script_name(const std::string& dialect, const std::string& name) {
  const std::scoped_lock lock(registry().mutex);
  if (!registry().reserved.emplace(name, dialect).second)
    throw UsageError(fmt::format("the name T.{} is already taken", name));
}

void register_opaque_instruction(const std::string& dialect, const std::string& name) {
  register_op({.name = name, .dialect = dialect, .effect = Effect::Opaque, .variadic = true});
}

std::vector<std::string> dialects() {
  require_builtins();

  std::set<std::string> known{"common", "cpu", "cuda", "metal", "rocm", "webgpu"};
  for (const auto& entry : all_names()) known.insert(entry.second);
  return {known.begin(), known.end()};
}

std::vector<std::string> dialect_names(const std::string& dialect) {
  require_builtins();

  std::set<std::string> names;
  for (const auto& [name, home] : all_names()) {
    if (home == "common" || home == dialect) names.insert(name);
  }
  for (int type = static_cast<int>(DType::Bool); type <= static_cast<int>(kLastDType); ++type)
    names.emplace(name_of(static_cast<DType>(type)));
  for (const std::string& name : vector_type_names()) names.insert(name);
  return {names.begin(), names.end()};
}

namespace script {

Expr op_argument(Evaluator& ev, const Value& value, ArgUse use) {
  if (value.text()) return make_string(ev.to_text(value));
  const auto* scalar = value.as<Device>();
  const std::optional<T::Tile> place = value.is<TileValue>() ? value.as<TileValue>()->tile
                                       : scalar != nullptr   ? scalar->place
                                                             : std::nullopt;
  const bool is_data = scalar != nullptr && scalar->expr.dtype() == DType::Handle;
  if ((use == ArgUse::Value && !is_data) || !place) return ev.to_expr(value);
  return {Address{place->buffer(), place->region->mins}, ev.here()};
}

void register_native_names(const std::string& dialect, std::span<const Native> table) {
  const std::scoped_lock lock(registry().mutex);
  all_native_tables().emplace_back(dialect, table);
}

std::optional<std::string> dialect_of(std::string_view path) {
  if (path == "tilelang.language") return "cuda";
  if (path == "tilelang.language.common") return "common";
  if (!path.starts_with("tilelang.") || !path.ends_with(".language")) return std::nullopt;
  path.remove_prefix(path.find('.') + 1);
  const std::string name(path.substr(0, path.rfind('.')));
  return std::ranges::count(dialects(), name) > 0 ? std::optional(name) : std::nullopt;
}

std::optional<Value> dialect_attribute(Evaluator& ev, const std::string& dialect, const std::string& name) {
  const auto if_visible = [&](const std::string& home, const Native& native) {
    return home == "common" || home == dialect ? std::optional(ev.builtin(native, "T." + name)) : std::nullopt;
  };
  if (const auto dtype = parse_dtype(name)) return *dtype;
  for (const auto& [home, table] : native_tables()) {
    const Native* native = find_native(table, name);
    if (const auto found = native != nullptr ? if_visible(home, *native) : std::nullopt) return found;
  }
  if (const auto entry = find_registered(name)) {
    if (entry->function) return if_visible(entry->dialect, kRegistered);
    if (entry->dialect != "common" && entry->dialect != dialect) return std::nullopt;
    if (entry->library.empty()) return dialect_attribute(ev, dialect, entry->original);
    return ev.global(ev.library_module(entry->library, library_source(entry->library)), name);
  }
  if (const Op* op = find_op(name)) return if_visible(op->dialect, kOp);
  if (const auto home = reserving_dialect(name)) return if_visible(*home, kUnsupported);
  if (name == "GemmWarpPolicy") return ev.library("tilelang.language.GemmWarpPolicy");
  if (name == "__tilelang_dialect__") return ev.text(dialect);
  if (name != "__all__") return std::nullopt;
  Values names;
  for (const std::string& each : dialect_names(dialect)) names.push_back(ev.text(each));
  return ev.list(names);
}

void throw_as(Evaluator& ev, std::string_view type, const Diagnostic& misuse) {
  if (ev.host == nullptr) throw Diagnostic(misuse);
  throw Raised(misuse, ev.raised(type, misuse.message()).exception);
}

Diagnostic missing_name(Evaluator& ev, const std::string& dialect, const std::string& name) {
  const auto names = all_names();
  if (const auto home = names.find(name); home != names.end()) {
    return ev.fail("T.{} belongs to the {} dialect, but this is the {} dialect", name, home->second, dialect)
        .help(fmt::format("use 'import tilelang.{}.language as T'", home->second));
  }
  return ev.fail("Tilec has no T.{}{}", name, near_miss(name, dialect_names(dialect)))
      .help("docs/language.md lists the names that it knows");
}

}  // namespace script
}  // namespace tilec
