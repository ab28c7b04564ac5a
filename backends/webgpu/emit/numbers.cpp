#include "backends/webgpu/emit/numbers.h"

#include <cmath>

#include "src/support/errors.h"

namespace tilec::webgpu {
namespace {

DType word_type(DType dtype) {
  return dtype == DType::Float32 ? dtype : is_signed_int(dtype) ? DType::Int32 : DType::UInt32;
}

}  // namespace

std::string type_of(DType dtype) {
  if (dtype == DType::Float64) throw error({}, "WebGPU has no float64").help("use float32");
  if (dtype == DType::Handle) throw error({}, "a kernel on WebGPU cannot compute with addresses");
  if (dtype == DType::Bool) return "bool";
  if (bytes_of(dtype) == 8) return "vec2<u32>";
  return dtype == DType::Float32 ? "f32" : is_signed_int(dtype) ? "i32" : "u32";
}

std::string literal(Scalar value) {
  const std::string type = type_of(value.dtype);
  if (value.dtype == DType::Bool) return value.bits != 0 ? "true" : "false";
  if (bytes_of(value.dtype) == 8) return fmt::format("{}({}u, {}u)", type, value.bits & UINT32_MAX, value.bits >> 32);
  if (is_signed_int(value.dtype))
    return value.as_int() == INT32_MIN ? "i32(-2147483648)" : std::to_string(value.as_int());
  if (is_unsigned_int(value.dtype)) return fmt::format("{}u", value.bits);
  if (value.dtype != DType::Float32) return fmt::format("{:#x}u", value.bits);
  const auto real = static_cast<float>(value.as_double());
  // The shortest digits of the largest floats lie beyond them.
  if (value.bits != 0 && (!std::isnormal(real) || std::fabs(real) > 1e38F))
    return fmt::format("tl_float({:#x}u)", value.bits);
  const std::string digits = fmt::format("{}", real);
  return digits + (digits.find_first_of(".e") == digits.npos ? ".0f" : "f");
}

std::string Word::as(DType other) const {
  if (other == type) return text;
  const bool is_integer_literal = type == DType::Int32 && text.find_first_not_of("-0123456789") == text.npos;
  return fmt::format("bitcast<{}>({})", type_of(other), is_integer_literal ? "tl_late(" + text + ")" : text);
}

Words to_words(DType dtype, const std::string& value, Code& code) {
  if (dtype == DType::Bool) return {{fmt::format("u32({})", value)}};
  if (bytes_of(dtype) == 8) {
    const std::string both = code.named(value);
    return {{both + ".x"}, {both + ".y"}};
  }
  const Word word{value, word_type(dtype)};
  if (!is_signed_int(dtype) || bytes_of(dtype) == 4) return {word};
  return {{fmt::format("{} & {:#x}u", word.as(DType::UInt32), (1 << bits_of(dtype)) - 1)}};
}

std::string from_words(DType dtype, const Words& words) {
  if (dtype == DType::Bool) return fmt::format("({} != 0u)", operand(words[0].as(DType::UInt32)));
  if (bytes_of(dtype) == 8)
    return fmt::format("{}({}, {})", type_of(dtype), words[0].as(DType::UInt32), words[1].as(DType::UInt32));
  const std::string value = words[0].as(word_type(dtype));
  return is_signed_int(dtype) ? wrapped(dtype, value) : value;
}

std::string wrapped(DType dtype, const std::string& value) {
  if (!is_int(dtype) || bits_of(dtype) >= 32) return value;
  if (is_signed_int(dtype)) return fmt::format("({0} << {1}u) >> {1}u", operand(value), 32 - bits_of(dtype));
  return fmt::format("{} & {:#x}u", operand(value), (1 << bits_of(dtype)) - 1);
}

}  // namespace tilec::webgpu
