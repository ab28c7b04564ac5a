#include "tilec/support/dtype.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "src/support/number_text.h"

namespace tilec {
namespace {

using Name = std::pair<std::string_view, DType>;

// A type's first entry is its name; later ones are aliases.
constexpr Name kNames[] = {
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

std::string_view name_of_vector(DType type) {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    for (int lane = 0; lane <= static_cast<int>(kLastDType); ++lane) {
      for (int lanes = 1; lanes <= kMostVectorLanes; ++lanes)
        all.push_back(std::string(name_of(static_cast<DType>(lane))) + "x" + std::to_string(lanes));
    }
    return all;
  }();
  return names.at(static_cast<size_t>(lane_type(type)) * kMostVectorLanes + lane_count(type) - 1);
}

/// "float16x2", or as PyTorch has it, "float4_e2m1fn_x2".
std::optional<DType> parse_vector(std::string_view name) {
  const size_t cut = name.rfind('x');
  if (cut == std::string_view::npos || cut == 0) return std::nullopt;
  const int lanes = parse_number<int>(name.substr(cut + 1)).value_or(0);
  const auto* lane = std::ranges::find(kNames, name.substr(0, name[cut - 1] == '_' ? cut - 1 : cut), &Name::first);
  if (lanes < 2 || lanes > kMostVectorLanes || lane == std::end(kNames) || lane->second < DType::Bool ||
      lane->second == DType::Float4E2M1Unpacked)
    return std::nullopt;
  return vector_of(lane->second, lanes);
}

}  // namespace

std::string_view name_of(DType type) {
  if (is_vector(type)) return name_of_vector(type);
  for (const auto& [name, entry] : kNames) {
    if (entry == type) return name;
  }
  return "invalid";
}

std::optional<DType> parse_dtype(std::string_view name) {
  for (const auto& [spelling, type] : kNames) {
    if (spelling == name) return type;
  }
  return parse_vector(name);
}

}  // namespace tilec
