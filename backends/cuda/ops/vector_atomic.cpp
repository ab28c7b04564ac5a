#include "backends/cuda/ops/intrinsics.h"
#include "src/support/errors.h"

namespace tilec::cuda {

std::string vector_atomic_add(const Call& applied, CEmitter& out) {
  const DType dtype = element_type(applied, 0);
  const int64_t bytes = immediate(applied, 2) * bytes_of(dtype);
  const bool is_single = dtype == DType::Float32;
  const bool has_type = is_single || dtype == DType::Float16 || dtype == DType::BFloat16;
  if (!has_type || (bytes != 8 && bytes != 16 && (bytes != 4 || is_single)))
    throw error({}, "there is no atomic on {} bytes of {}", bytes, name_of(dtype));

  const int words = static_cast<int>(bytes / 4);
  const std::string type = is_single ? "f32" : ptx_type(dtype) + "x2";
  const std::string vector = words > 1 ? fmt::format(".v{}", words) : "";
  const std::string values = words > 1 ? "{" + placeholders(1, words) + "}" : "%1";
  const std::string body = fmt::format(
      R"(asm volatile("red.global.add{}{}.{} [%0], {};" :: "l"(place), {} : "memory");)", is_single ? "" : ".noftz",
      vector, type, values, array_operands(is_single ? "f" : "r", "words", words));
  const char* word = is_single ? "float" : "unsigned";
  const std::string name = device_function(out, "void", fmt::format("tl_atomic_add_{}_{}", words, type),
                                           fmt::format("void* place, const {}* words", word), body);
  const std::string place = out.expr(applied.args[0]);
  return fmt::format("{}({}, (const {}*){})", name, place, word, out.expr(applied.args[1]));
}

}  // namespace tilec::cuda
