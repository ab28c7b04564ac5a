#include "backends/metal/simdgroup.h"

#include "backends/common/matrix_model.h"
#include "src/support/errors.h"
#include "tilec/ir/operators.h"

namespace tilec::metal {
namespace {

const Buffer& buffer_in(const Expr& place) { return place.as<Address>()->buffer; }

void require_matrix(const Expr& place, bool is_factor = false) {
  const Buffer& buffer = buffer_in(place);
  if (buffer->scope != Scope::Local) throw error({}, "keeps matrices in local arrays, which '{}' is not", buffer->name);
  if (buffer->dtype != DType::Float16 && buffer->dtype != DType::Float32 &&
      !(is_factor && buffer->dtype == DType::BFloat16))
    throw error({}, "takes float16 or float32, but '{}' holds {}", buffer->name, name_of(buffer->dtype));
}

/// What `thread_elements()` gives on Apple's GPUs: each quad of lanes has 2 x 4 elements, and the quads go down a
/// quarter of the matrix, then right, then down.
MatrixPlace place_of(int lane, int reg) {
  const int quad = lane / 4;
  return {quad / 4 * 4 + quad % 2 * 2 + lane % 4 / 2, quad / 2 % 2 * 4 + lane % 2 * 2 + reg};
}

void require_uniform(Machine& machine, bool is_same, const char* what) {
  if (!is_same) machine.fault(fmt::format("all lanes of a SIMD group must give the same {}", what));
}

// make_filled_simdgroup_matrix(matrix, value)

DType check_fill(std::span<const Expr> args) {
  require_matrix(args[0]);
  if (args[1].dtype() != buffer_in(args[0])->dtype) throw error({}, "needs a value of the matrix's type");
  return DType::Void;
}

void model_fill(Machine& machine) {
  require_warp_of(machine, kSimdWidth, "a SIMD-group matrix");
  for (const int lane : machine.lanes()) {
    const Scalar value = machine.value(1, lane);
    require_uniform(machine, value == machine.value(1, 0), "value");
    const auto bytes = std::as_bytes(std::span(&value.bits, 1)).first(bytes_of(value.dtype));
    for (int reg = 0; reg < kElementsPerLane; ++reg)
      machine.write(lane, machine.pointer(0, lane) + reg * std::ssize(bytes), bytes);
  }
}

// simdgroup_load(matrix, corner, stride, transposed) and simdgroup_store, with rows `stride` elements apart.

DType check_move(std::span<const Expr> args) {
  require_matrix(args[0]);
  const Buffer& memory = buffer_in(args[1]);
  if (memory->scope != Scope::Global && !is_shared(memory->scope))
    throw error({}, "needs global or shared memory, which '{}' is not", memory->name);
  if (memory->dtype != buffer_in(args[0])->dtype)
    throw error({}, "does not convert between {} and {}", name_of(memory->dtype), name_of(buffer_in(args[0])->dtype));
  if (!is_int(args[2].dtype()) || args[3].dtype() != DType::Bool) throw error({}, "needs an integer stride and a bool");
  return DType::Void;
}

template <bool IsLoad>
void model_move(Machine& machine) {
  require_warp_of(machine, kSimdWidth, "a SIMD-group matrix");
  const int size = bytes_of(machine.element_type(0));
  for (const int lane : machine.lanes()) {
    require_uniform(machine, machine.pointer(1, lane).offset == machine.pointer(1, 0).offset, "address");
    require_uniform(machine, machine.value(2, lane) == machine.value(2, 0), "stride");
    for (int reg = 0; reg < kElementsPerLane; ++reg) {
      auto [row, column] = place_of(lane, reg);
      if (machine.value(3, 0).bits != 0) std::swap(row, column);
      const Pointer memory = machine.pointer(1, lane) + (row * machine.value(2, lane).as_int() + column) * size;
      const Pointer held = machine.pointer(0, lane) + reg * size;
      machine.move(lane, IsLoad ? held : memory, lane, IsLoad ? memory : held, size);
    }
  }
}

// simdgroup_multiply_accumulate(d, a, b, c): d = a @ b + c.

DType check_product(std::span<const Expr> args) {
  const bool has_like_factors = buffer_in(args[1])->dtype == buffer_in(args[2])->dtype;
  for (size_t n = 0; n < args.size(); ++n) require_matrix(args[n], has_like_factors && (n == 1 || n == 2));
  if (buffer_in(args[0])->dtype != buffer_in(args[3])->dtype)
    throw error({}, "needs one type for its result and its addend");
  return DType::Void;
}

void model_product(Machine& machine) {
  model_matrix_product(machine, {.name = "a SIMD-group matrix",
                                 .lanes = kSimdWidth,
                                 .size = 8,
                                 .depth = 8,
                                 .a = {1, kElementsPerLane, place_of},
                                 .b = {2, kElementsPerLane, place_of},
                                 .c = {3, kElementsPerLane, place_of},
                                 .result_arg = 0});
}

Op matrix_op(const char* name, std::vector<ArgUse> args, DType (*result)(std::span<const Expr>),
             void (*model)(Machine&)) {
  return {.name = name,
          .dialect = "metal",
          .effect = Effect::Memory,
          .args = std::move(args),
          .result = result,
          .model = model};
}

/// Writes the ops through helpers that turn a lane's two elements into a matrix and back.
class MatrixWriter {
 public:
  explicit MatrixWriter(PortableEmitter& out) : out_(out) {}

  std::string fill(const Exprs& args) {
    const std::string element = element_type(args[0]);
    return keep(args[0], fmt::format("metal::make_filled_simdgroup_matrix<{0}, 8, 8>(as_type<{0}>({1}))", element,
                                     out_.expr(args[1])));
  }

  std::string load(const Exprs& args) {
    const Buffer& memory = buffer_in(args[1]);
    const std::string type = matrix_type(args[0]);
    const std::string name =
        out_.function(type, fmt::format("tl_load_{}_{}", space_of(memory), element_type(args[0])),
                      out_.pointer_type(memory->dtype, memory->scope, true) + " corner, long stride, bool transposed",
                      fmt::format("{} matrix;\n  metal::simdgroup_load(matrix, reinterpret_cast<const {} {}*>(corner), "
                                  "stride, ulong2(0, 0), transposed);\n  return matrix;",
                                  type, space_of(memory), element_type(args[0])));
    return keep(args[0], fmt::format("{}({})", name, placement(args)));
  }

  std::string store(const Exprs& args) {
    const Buffer& memory = buffer_in(args[1]);
    const std::string name = out_.function(
        "void", fmt::format("tl_store_{}_{}", space_of(memory), element_type(args[0])),
        fmt::format("{} matrix, {} corner, long stride, bool transposed", matrix_type(args[0]),
                    out_.pointer_type(memory->dtype, memory->scope, false)),
        fmt::format(
            "metal::simdgroup_store(matrix, reinterpret_cast<{} {}*>(corner), stride, ulong2(0, 0), transposed);",
            space_of(memory), element_type(args[0])));
    const std::string stored = matrix(args[0]);
    return fmt::format("{}({}, {})", name, stored, placement(args));
  }

  std::string multiply(const Exprs& args) {
    const std::string name = out_.helper("tl_multiply_add", R"(template <class A, class B, class C>
inline C tl_multiply_add(A a, B b, C c) {
  C d;
  metal::simdgroup_multiply_accumulate(d, a, b, c);
  return d;
})");
    return keep(args[0],
                fmt::format("{}({})", name, comma_separated({matrix(args[1]), matrix(args[2]), matrix(args[3])})));
  }

 private:
  static std::string element_type(const Expr& place) {
    return buffer_in(place)->dtype == DType::Float16 ? "half" : "float";
  }
  static std::string matrix_type(const Expr& place) {
    return fmt::format("metal::simdgroup_{}8x8", element_type(place));
  }
  static const char* space_of(const Buffer& memory) { return is_shared(memory->scope) ? "threadgroup" : "device"; }

  std::string placement(const Exprs& args) {
    return comma_separated({out_.expr(args[1]), out_.expr(args[2]), out_.expr(args[3])});
  }

  std::string matrix(const Expr& place) {
    if (buffer_in(place)->dtype == DType::BFloat16) return fmt::format("{}({})", bfloat_matrix(), out_.expr(place));
    const std::string name =
        out_.function(matrix_type(place), "tl_matrix_of_" + element_type(place),
                      out_.pointer_type(buffer_in(place)->dtype, Scope::Local, true) + " held",
                      fmt::format("{0} matrix;\n  matrix.thread_elements()[0] = as_type<{1}>(held[0]);\n  "
                                  "matrix.thread_elements()[1] = as_type<{1}>(held[1]);\n  return matrix;",
                                  matrix_type(place), element_type(place)));
    return fmt::format("{}({})", name, out_.expr(place));
  }

  /// Before Metal 3.1 there is no bfloat, and its bits are the high half of a float's.
  std::string bfloat_matrix() {
    return out_.helper("tl_matrix_of_bfloat", R"(#if __METAL_VERSION__ >= 310
typedef metal::simdgroup_bfloat8x8 tl_bfloat8x8;
inline bfloat tl_bfloat(ushort bits) { return as_type<bfloat>(bits); }
#else
typedef metal::simdgroup_float8x8 tl_bfloat8x8;
inline float tl_bfloat(ushort bits) { return as_type<float>((uint)bits << 16); }
#endif

inline tl_bfloat8x8 tl_matrix_of_bfloat(const thread ushort* held) {
  tl_bfloat8x8 matrix;
  matrix.thread_elements()[0] = tl_bfloat(held[0]);
  matrix.thread_elements()[1] = tl_bfloat(held[1]);
  return matrix;
})");
  }

  std::string keep(const Expr& place, const std::string& value) {
    const DType dtype = buffer_in(place)->dtype;
    const std::string name = out_.function(
        "void", "tl_keep_" + element_type(place),
        fmt::format("{} held, {} matrix", out_.pointer_type(dtype, Scope::Local, false), matrix_type(place)),
        fmt::format("held[0] = as_type<{0}>(({1})matrix.thread_elements()[0]);\n  held[1] = "
                    "as_type<{0}>(({1})matrix.thread_elements()[1]);",
                    out_.type_name(dtype), element_type(place)));
    return fmt::format("{}({}, {})", name, out_.expr(place), value);
  }

  PortableEmitter& out_;
};

}  // namespace

std::vector<Op> simdgroup_ops() {
  using enum ArgUse;
  return {
      matrix_op("make_filled_simdgroup_matrix", {Writes, Value}, check_fill, model_fill),
      matrix_op("simdgroup_load", {Writes, Reads, Value, Value}, check_move, model_move<true>),
      matrix_op("simdgroup_store", {Reads, Writes, Value, Value}, check_move, model_move<false>),
      matrix_op("simdgroup_multiply_accumulate", {Writes, Reads, Reads, Reads}, check_product, model_product),
  };
}

std::optional<std::string> emit_simdgroup_op(const Call& applied, PortableEmitter& out) {
  const std::string& name = applied.op->name;
  MatrixWriter writer(out);
  if (name == "make_filled_simdgroup_matrix") return writer.fill(applied.args);
  if (name == "simdgroup_load") return writer.load(applied.args);
  if (name == "simdgroup_store") return writer.store(applied.args);
  if (name == "simdgroup_multiply_accumulate") return writer.multiply(applied.args);
  return std::nullopt;
}

}  // namespace tilec::metal
