#include "backends/cuda/ops/intrinsics.h"

#include "src/support/errors.h"
#include "tilec/ir/operators.h"

namespace tilec::cuda {

const std::vector<Intrinsic>& all_intrinsics() {
  static const std::vector<Intrinsic> all = [] {
    std::vector<Intrinsic> joined;
    for (const auto& family :
         {warp_matrix_intrinsics(), warpgroup_matrix_intrinsics(), async_copy_intrinsics(), tensor_copy_intrinsics(),
          mbarrier_intrinsics(), conversion_intrinsics(), half_arithmetic_intrinsics(), grid_intrinsics(),
          thread_intrinsics(), tensor_memory_intrinsics(), tensor_product_intrinsics(), tile_level_intrinsics()}) {
      joined.insert(joined.end(), family.begin(), family.end());
    }
    return joined;
  }();
  return all;
}

const Intrinsic* intrinsic_of(const Op& op) {
  const std::vector<Intrinsic>& all = all_intrinsics();
  const auto found = std::ranges::find_if(all, [&](const Intrinsic& known) { return known.op.name == op.name; });
  return found != all.end() ? &*found : nullptr;
}

Op effect_op(std::string name, Effect effect, std::vector<ArgUse> args, void (*model)(Machine&)) {
  return {.name = std::move(name),
          .dialect = "cuda",
          .effect = effect,
          .args = std::move(args),
          .result = returns_void,
          .model = model};
}

std::string instruction(std::string_view text) { return fmt::format(R"(asm volatile("{};" ::: "memory"))", text); }

int64_t immediate(const Call& applied, size_t arg) {
  if (const auto value = constant_of(applied.args[arg])) return *value;
  throw error(applied.args[arg].span(), "argument {} of T.{} must be known at compile time", arg + 1, applied.op->name);
}

std::string ptx_type(DType dtype) {
  switch (dtype) {
    case DType::Float16: return "f16";
    case DType::BFloat16: return "bf16";
    case DType::Float32: return "tf32";
    case DType::Float8E4M3: return "e4m3";
    case DType::Float8E5M2: return "e5m2";
    default: return fmt::format("{}{}", is_signed_int(dtype) ? 's' : 'u', bits_of(dtype));
  }
}

std::string device_function(CEmitter& out, const std::string& result, const std::string& name,
                            const std::string& parameters, const std::string& body) {
  return out.function(result, name, parameters, body);
}

std::string shared_address(const Expr& place, CEmitter& out) {
  device_function(out, "unsigned", "tl_shared", "const void* pointer",
                  "return (unsigned)__cvta_generic_to_shared(pointer);");
  return fmt::format("tl_shared({})", out.expr(place));
}

std::string placeholders(int first, int count) {
  std::vector<std::string> texts;
  texts.reserve(count);
  for (int i = 0; i < count; ++i) texts.push_back(fmt::format("%{}", first + i));
  return comma_separated(texts);
}

std::string array_operands(std::string_view constraint, std::string_view array, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) {
    text += fmt::format("{}\"{}\"({}[{}])", i == 0 ? "" : i % 8 == 0 ? ",\n        " : ", ", constraint, array, i);
  }
  return text;
}

}  // namespace tilec::cuda
