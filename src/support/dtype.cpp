#include "tilec/support/dtype.h"

#include <utility>

namespace tilec {
namespace {

// A type's first entry is its name; later ones are aliases.
constexpr std::pair<std::string_view, DType> kNames[] = {
    {"void", DType::Void},
    {"handle", DType::Handle},
    {"bool", DType::Bool},
    {"int8", DType::Int8},
    {"int16", DType::Int16},
    {"int32", DType::Int32},
    {"int64", DType::Int64},
    {"uint8", DType::UInt8},
    {"uint16", DType::UInt16},
    {"uint32", DType::UInt32},
    {"uint64", DType::UInt64},
    {"float8_e4m3fn", DType::Float8E4M3},
    {"float8_e5m2", DType::Float8E5M2},
    {"bfloat16", DType::BFloat16},
    {"float16", DType::Float16},
    {"float32", DType::Float32},
    {"float64", DType::Float64},
    {"int4", DType::Int4},
    {"uint4", DType::UInt4},
    {"float4_e2m1fn", DType::Float4E2M1},
    {"float8_e4m3fnuz", DType::Float8E4M3FNUZ},
    {"float8_e5m2fnuz", DType::Float8E5M2FNUZ},
    {"float8_e4m3b11fnuz", DType::Float8E4M3B11FNUZ},
    {"float8_e3m4", DType::Float8E3M4},
    {"float8_e8m0fnu", DType::Float8E8M0},
    {"float6_e2m3fn", DType::Float6E2M3},
    {"float6_e3m2fn", DType::Float6E3M2},
    {"float4_e2m1_unpacked", DType::Float4E2M1Unpacked},
    {"float8_e4m3", DType::Float8E4M3},
    {"half", DType::Float16},
    {"float", DType::Float32},
    {"tfloat32", DType::Float32},
    {"double", DType::Float64},
    {"short", DType::Int16},
    {"int", DType::Int32},
    {"uint", DType::UInt32},
    {"long", DType::Int64},
};

}  // namespace

std::string_view name_of(DType type) {
  for (const auto& [name, entry] : kNames) {
    if (entry == type) return name;
  }
  return "invalid";
}

std::optional<DType> parse_dtype(std::string_view name) {
  for (const auto& [spelling, type] : kNames) {
    if (spelling == name) return type;
  }
  return std::nullopt;
}

}  // namespace tilec
