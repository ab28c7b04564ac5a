// Builds a kernel in C++, adds a pass of its own to the pipeline, and runs the result. Takes a target, or uses "auto".

#include <cstdio>

#include "tilec/driver/compile.h"
#include "tilec/ir/builder.h"
#include "tilec/ir/rewrite.h"
#include "tilec/pass/registry.h"

namespace {

using namespace tilec;

constexpr int kLength = 1000;
constexpr int kTile = 256;

PrimFunc quarter() {
  T::Builder b;
  const Buffer x = b.tensor("X", {kLength}, DType::Float32);
  const Buffer y = b.tensor("Y", {kLength}, DType::Float32);
  b.kernel({ceildiv(kLength, kTile)}, {128}, [&](const Vars& block) {
    b.parallel({kTile}, [&](const Vars& i) {
      const Expr at = block[0] * kTile + i[0];
      b.store(y, {at}, b.load(x, {at}) / 4.0);
    });
  });
  return b.finish();
}

PrimFunc multiply_by_reciprocals(const PrimFunc& func, PassContext& context) {
  return rewrite_bottom_up<Binary>(func, [&](const Binary& operation, const Expr& unchanged) {
    const std::optional<Scalar> divisor = scalar_of(operation.b);
    if (operation.op != BinaryOp::Div || !divisor) return unchanged;
    context.remark(unchanged.span(), "a division by a constant becomes a product");
    return operation.a * make_float(divisor->dtype, 1 / divisor->as_double());
  });
}

int count_wrong_results(const std::string& target) {
  initialize();
  register_pass({.name = "MultiplyByReciprocals",
                 .skippable = true,
                 .changes_rounding = true,
                 .run = on_each_function(multiply_by_reciprocals)});
  const Kernel kernel =
      compile(make_module(quarter(), "quarter"),
              {.target = target, .out_idx = {{-1}}, .insert_passes = {"MultiplyByReciprocals@Simplify"}});

  const Tensor x(DType::Float32, {kLength});
  for (int i = 0; i < kLength; ++i) x.set(i, Scalar::from_int(DType::Float32, i));
  const Tensor y = kernel.device().download(kernel({kernel.device().upload(x)}).front());
  int wrong = 0;
  for (int i = 0; i < kLength; ++i) wrong += y.get(i).as_double() == i / 4.0 ? 0 : 1;
  return wrong;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const int wrong = count_wrong_results(argc > 1 ? argv[1] : "auto");
    std::printf("%d of %d results are wrong\n", wrong, kLength);
    return wrong == 0 ? 0 : 1;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
}
