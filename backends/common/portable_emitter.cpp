#include "backends/common/portable_emitter.h"

#include "backends/common/aliases.h"
#include "backends/common/soft_math.h"
#include "src/ir/arithmetic.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"

namespace tilec {
namespace {

int64_t constant_argument(const Call& applied, size_t arg) {
  if (const auto value = constant_of(applied.args[arg])) return *value;
  throw error({}, "argument {} of T.{} must be known at compile time", arg + 1, applied.op->name);
}

/// The position that a shuffle reads, for a lane at position `own` of its segment.
std::string_view source_position(std::string_view shuffle) {
  if (shuffle == "shfl_xor") return "own ^ n";
  if (shuffle == "shfl_up") return "own - n";
  return shuffle == "shfl_down" ? "own + n" : "n & (width - 1)";
}

}  // namespace

std::string_view verb_of(Combiner op) {
  constexpr std::string_view kVerbs[] = {"add", "max", "min", "and", "or", "xor"};
  return kVerbs[static_cast<int>(op)];
}

std::string PortableEmitter::reinterpret(DType from, DType to, const std::string& value) {
  const std::string typed = fmt::format("({})({})", type_name(from), value);
  return bit_cast(type_name(to), typed);
}

std::string PortableEmitter::widen(DType from, const std::string& bits) {
  const std::string body = fmt::format("return (float){};", bit_cast(half_type(), "bits"));
  return fmt::format("{}({})", function("float", "tl_from_float16", type_name(from) + " bits", body), bits);
}

std::string PortableEmitter::narrow(DType to, const std::string& value) {
  const std::string body = fmt::format("return {};", bit_cast(type_name(to), "(" + half_type() + ")x"));
  return fmt::format("{}({})", function(type_name(to), "tl_to_float16", "float x", body), value);
}

std::string PortableEmitter::math_function(const std::string& op, DType dtype) {
  const DType held = dtype == DType::Float64 ? dtype : DType::Float32;
  const std::string own = library_function(op == "round"        ? "rint"
                                           : op == "round_away" ? "round"
                                           : op == "abs"        ? "fabs"
                                                                : op,
                                           held);
  return own.empty() ? soft_math_function(op, held, *this) : own;
}

/// Clang, on which these toolchains are built, lets an access to a member of a union alias any type.
std::string PortableEmitter::aliased_element(const Buffer& buffer, const std::string& offset) {
  const std::string plain = type_name(buffer->dtype);
  const std::string name = fmt::format("tl_any_{}", name_of(buffer->dtype));
  helper(name, fmt::format("union {} {{\n  {} value;\n  unsigned char bytes[{}];\n}};", name, plain,
                           bytes_of(buffer->dtype)));
  std::string type = pointer_type(buffer->dtype, buffer->scope, /*is_const=*/false);
  type.replace(type.rfind(plain), plain.size(), name);
  return fmt::format("({})[{}].value", pointer_cast(type, names()[buffer]), offset);
}

std::string PortableEmitter::lane() { return expr(thread_ & (target_.warp_size - 1)); }

std::string PortableEmitter::combining_function(Combiner op, DType dtype) {
  const std::string type = type_name(dtype);
  const Var a("a", dtype);
  const Var b("b", dtype);
  // The helper has names of its own, which must not depend on those of the kernel.
  Identifiers outer = std::exchange(names(), {});
  names().declare(a, a.name());
  names().declare(b, b.name());
  const std::string body = fmt::format("return {};", expr(Binary{binary_op_of(op), a, b}));
  names() = std::move(outer);
  return function(type, fmt::format("tl_{}_{}", verb_of(op), name_of(dtype)), fmt::format("{0} a, {0} b", type), body);
}

std::string PortableEmitter::atomic(const Atomic& update, const std::string& pointer) {
  if (update.buffer->scope != Scope::Local) return memory_atomic(update, pointer);
  const DType dtype = update.buffer->dtype;
  const std::string type = type_name(dtype);
  const std::string name = function(type, fmt::format("tl_local_{}_{}", verb_of(update.op), name_of(dtype)),
                                    fmt::format("{} place, {} value", pointer_type(dtype, Scope::Local, false), type),
                                    fmt::format("const {} old = *place;\n  *place = {}(old, value);\n  return old;",
                                                type, combining_function(update.op, dtype)));
  return fmt::format("{}({}, {})", name, pointer, expr(update.value));
}

std::string PortableEmitter::block_barrier(const Call& applied) {
  if (applied.args.size() > applied.op->args.size() + 1) {
    throw error({}, "{} has no barrier for part of a block", target_.str())
        .help("let all threads of the block meet at T.sync_threads()");
  }
  return barrier(orders_global_memory(applied));
}

/// Extends a reader of 32-bit words to values of any type.
std::string PortableEmitter::typed_reader(const std::string& reader, std::string_view stem, DType dtype) {
  if (dtype == DType::UInt32) return reader;
  const std::string type = type_name(dtype);
  const DType word = unsigned_like(dtype);
  std::string body;
  if (bits_of(dtype) == 64) {
    const std::string joined =
        fmt::format("({0}){1}(bits >> 32, lane) << 32 | {1}(bits, lane)", type_name(word), reader);
    body = fmt::format("const {} bits = {};\n  return {};", type_name(word), bit_cast(type_name(word), "value"),
                       bit_cast(type, joined));
  } else if (dtype == DType::Float32) {
    body =
        fmt::format("return {};", bit_cast(type, fmt::format("{}({}, lane)", reader, bit_cast("unsigned", "value"))));
  } else {
    body = fmt::format("return ({}){}(value, lane);", type, reader);
  }
  return function(type, fmt::format("tl_{}_{}", stem, name_of(dtype)), type + " value, int lane", body);
}

std::string PortableEmitter::shuffle(const Call& applied) {
  const std::string& name = applied.op->name;
  const std::string value = expr(applied.args[0]);
  const std::string n = expr(applied.args[1]);
  const bool is_whole_butterfly = name == "shfl_xor" && constant_of(applied.args[2]) == target_.warp_size &&
                                  constant_of(applied.args[1]) &&
                                  facts().range(applied.args[1]).within({0, target_.warp_size - 1});
  if (const std::string reader = is_whole_butterfly ? butterfly_reader() : ""; !reader.empty())
    return fmt::format("{}({}, {})", typed_reader(reader, "butterfly", applied.dtype), value, n);
  const std::string source = function("int", "tl_lane_for_" + name, "int lane, int n, int width",
                                      fmt::format("const int own = lane & (width - 1);\n  const int other = {};\n  "
                                                  "return other >= 0 && other < width ? lane - own + other : lane;",
                                                  source_position(name)));
  const std::string reader = typed_reader(lane_reader(), "read_lane", applied.dtype);
  return fmt::format("{}({}, {}({}, {}, {}))", reader, value, source, lane(), n, expr(applied.args[2]));
}

/// The bytes at an Address, as one value.
std::string PortableEmitter::block_at(const Expr& place, int64_t bytes, bool is_const) {
  std::string type = pointer_type(DType::Void, place.as<Address>()->buffer->scope, is_const);
  type.replace(type.find("void"), 4, block_type(bytes));
  return "*" + pointer_cast(type, expr(place));
}

/// An asynchronous copy that is complete at once is one that no wait can miss.
std::string PortableEmitter::immediate_copy(const Call& applied) {
  const int64_t bytes = constant_argument(applied, 2);
  if (bytes != 4 && bytes != 8 && bytes != 16) throw error({}, "T.ptx_cp_async copies 4, 8 or 16 bytes, not {}", bytes);
  const std::string dst = block_at(applied.args[0], bytes, false);
  const std::string src = block_at(applied.args[1], bytes, true);
  if (applied.args.size() < 4) return fmt::format("{} = {}", dst, src);
  const std::string is_wanted = expr(applied.args[3]);
  return fmt::format("{} = ({}) ? {} : ({})0", dst, is_wanted, src, block_type(bytes));
}

std::string PortableEmitter::count_bits(const Call& applied) {
  const int bits = bits_of(applied.dtype);
  const bool leading_zeros = applied.op->name == "clz";
  const std::string counter = bit_counter(leading_zeros, bits);
  const std::string word = type_name(bits == 64 ? DType::UInt64 : DType::UInt32);
  const std::string body =
      leading_zeros ? fmt::format("return x == 0 ? {} : {}(x);", bits, counter) : fmt::format("return {}(x);", counter);
  const std::string name = function(
      type_name(applied.dtype), fmt::format("tl_{}_{}", applied.op->name, name_of(applied.dtype)), word + " x", body);
  return fmt::format("{}({})", name, expr(cast(unsigned_like(applied.dtype), applied.args[0])));
}

std::string PortableEmitter::intrinsic(const Call& applied, const Span& span) {
  const std::string& name = applied.op->name;
  if (name == "tvm_storage_sync" || name == "sync_threads") return block_barrier(applied);
  if (name == "sync_warp") return warp_barrier();
  if (name == "shfl_sync" || name == "shfl_xor" || name == "shfl_up" || name == "shfl_down") return shuffle(applied);
  if (name == "popcount" || name == "clz") return count_bits(applied);
  if (name == "ptx_cp_async") return immediate_copy(applied);
  if (name == "ptx_commit_group" || name == "ptx_wait_group") return {};
  if (name == "vector_move") {
    const int64_t bytes = constant_argument(applied, 2) * bytes_of(applied.args[0].as<Address>()->buffer->dtype);
    const std::string dst = block_at(applied.args[0], bytes, false);
    return fmt::format("{} = {}", dst, block_at(applied.args[1], bytes, true));
  }
  if (const auto text = instruction(applied)) return *text;
  if (name == "print_line") throw error(span, "a kernel cannot print on {}", target_.str()).help("use --engine ref");
  throw error(span, "T.{} is not supported yet on {}", name, target_.str());
}

}  // namespace tilec
