// Vector and 4-bit values reach the dispatcher in their own types, and each variant keeps their meaning.

#include <gmock/gmock.h>

#include "src/packed/lowering.h"
#include "src/support/errors.h"
#include "tests/common/kernel_runs.h"
#include "tilec/ir/builder.h"
#include "tilec/ir/json.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/rewrite.h"
#include "tilec/ir/structural.h"
#include "tilec/ir/verifier.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class AroundUnpacking final : public Instrument {
 public:
  void before(const Pass& pass, const Module& input) override {
    if (pass.name == "UnpackValues") script_before = to_script(input);
  }

  void after(const Pass& pass, const PassResult& result) override {
    if (pass.name == "UnpackValues") leaves_packed_types = contains(result.module, has_packed_type);
  }

  std::string script_before;
  bool leaves_packed_types = true;
};

std::string script_before_unpacking(const Module& module) {
  const auto seen = std::make_shared<AroundUnpacking>();
  lower(module, {.target = "cuda:sm_90a", .instruments = {seen}, .verify = true});
  EXPECT_FALSE(seen->leaves_packed_types);
  return seen->script_before;
}

/// The remarks and the source of a kernel that has given the same bits as the reference.
std::string unpacked(const Module& module, const std::string& target) {
  const Lowering lowering = lower_with_remarks(module, {.target = target, .verify = true});
  EXPECT_TRUE(same_results(run_on_samples(lowering.module), run_on_samples(module)));
  return lowering.remarks + emit_source(lowering.module, {.target = target});
}

Module for_each_thread(const std::string& parameters, const std::string& statement) {
  return load_text(fmt::format(R"(
@T.prim_func
def kernel({}):
    with T.Kernel(1, threads=256):
        t = T.get_thread_binding()
        {}
)",
                               parameters, statement));
}

TEST(PackedTypes, FourBitWeightsStayUntilAVariantUnpacksThem) {
  const Module module = load_kernel("docs/examples/low_precision.py", "M=8 N=64 K=128", "int4_matmul");
  EXPECT_THAT(to_script(module), HasSubstr(R"(packed = T.alloc_shared((128, 128), "int4")"));
  EXPECT_THAT(script_before_unpacking(module), HasSubstr(R"(dtype="int4x2")"));
  EXPECT_THAT(lower_with_remarks(module, {.target = "cuda:sm_90a"}).remarks, HasSubstr("unpack: cuda.pairs"));
}

TEST(PackedTypes, VectorsFromTheBuilderAreStoredAndStayUntilAVariantUnpacksThem) {
  T::Builder builder;
  const DType halves = vector_of(DType::Float16, 4);
  const Buffer tensor = builder.tensor("A", {32}, halves);
  builder.kernel({1}, {32}, [&](const Vars&) {
    const Expr given = builder.let("given", builder.load(tensor, {builder.thread_index()}));
    builder.store(tensor, {builder.thread_index()}, shuffle({given}, {3, 2, 1, 0}) * 2 + extract_lane(given, 1));
  });
  const Module module = make_module(builder.finish());
  EXPECT_TRUE(structural_equal(load_json(save_json(module)), module));
  EXPECT_THAT(script_before_unpacking(module), HasSubstr(R"("float16x4")"));
  EXPECT_THAT(unpacked(module, "cuda:sm_90a"), AllOf(HasSubstr("mul.f16x2"), HasSubstr("add.f16x2")));
}

TEST(PackedTypes, WordsThatAreSeenAsPairsAreNotTakenApart) {
  const Module module =
      for_each_thread(R"(A: T.Tensor((256,), "uint32"), B: T.Tensor((256,), "float16x2"))",
                      R"(B[t] = T.add2(T.reinterpret(A[t] * 0x1010101 & 0x3FFF3FFF, "float16x2"), B[t]))");
  EXPECT_THAT(unpacked(module, "cuda:sm_90a"), AllOf(HasSubstr("add.f16x2"), Not(HasSubstr("__byte_perm"))));
}

TEST(PackedTypes, AVectorIsThePlaceOfAWideAccessAndIsPrintedByItsLanes) {
  const std::string parameters = R"(A: T.Tensor((256,), "int32x4"), B: T.Tensor((256,), "int32x4"))";
  const Module wide = for_each_thread(parameters, "T.stg128(B[t], T.ldg128(A[255 - t]))");
  EXPECT_TRUE(same_results(run_on_samples(wide), run_on_samples(for_each_thread(parameters, "B[t] = A[255 - t]"))));
  EXPECT_THAT(emit_source(for_each_thread(parameters, "T.print(A[t])"), {.target = "cuda:sm_90a"}),
              ::testing::ContainsRegex("(%[a-z]+ ){3}%[a-z]+"));
}

TEST(PackedTypes, ARemarkNamesWhatKeepsALoopFromPairs) {
  const auto remarks = [](const std::string& value) {
    return unpacked(for_each_thread(R"(A: T.Tensor((256,), "float16x4"))", "A[t] = " + value), "cuda:sm_90a");
  };
  EXPECT_THAT(remarks("A[t] / T.float16(4)"),
              ::testing::ContainsRegex("cuda.pairs refused: .* / .* has no form for pairs"));
  EXPECT_THAT(remarks("A[t] * T.float16(4)"), AllOf(HasSubstr("unpack: cuda.pairs"), Not(HasSubstr("refused"))));
}

TEST(PackedTypes, BlackwellConvertsFloat4InPairs) {
  const std::string parameters = R"(Q: T.Tensor((256,), "float4_e2m1fnx8"), H: T.Tensor((256,), "float16x8"))";
  const std::string codes = R"(T.reinterpret(T.uint32(t) * 0x1030507, "float4_e2m1fnx8"))";
  const std::string values = "T.cast(T.Ramp(t * 8 - 1024, 1, 8), T.float32) / 128";
  for (const auto& [statement, instruction] :
       {std::pair{"H[t] = T.cast(" + codes + ", T.float16) * T.float16(3)", "cvt.rn.f16x2.e2m1x2"},
        {"H[t] = Q[t]", "cvt.rn.f16x2.e2m1x2"},
        {"Q[t] = " + values, "cvt.rn.satfinite.e2m1x2.f32"},
        {"Q[t] = " + values + " / T.float32(t % 2)", "cvt.rn.satfinite.e2m1x2.f32"},
        {"H[t] = T.cast(" + values + ", T.float4_e2m1fn)", "cvt.rn.satfinite.e2m1x2.f32"}}) {
    SCOPED_TRACE(statement);
    const Module module = for_each_thread(parameters, statement);
    for (const char* target : {"cuda:sm_100a", "cuda:sm_120a"})
      EXPECT_THAT(unpacked(module, target), AllOf(HasSubstr(instruction), Not(HasSubstr("atomic"))));
    EXPECT_THAT(unpacked(module, "cuda:sm_90a"), Not(HasSubstr("e2m1x2")));
  }
}

TEST(PackedTypes, NvrtcAcceptsTheConversionsOfFloat4) {
  const Module module = for_each_thread(R"(Q: T.Tensor((256,), "float4_e2m1fnx8"))", "Q[t] = Q[t] * T.float16(0.3)");
  for (const char* target : {"cuda:sm_100a", "cuda:sm_120a"}) {
    EXPECT_THAT(unpacked(module, target), AllOf(HasSubstr("f16x2.e2m1x2"), HasSubstr("e2m1x2.f32")));
    try {
      EXPECT_TRUE(build(module, Artifact::Binary, {.target = target}).starts_with("\177ELF")) << target;
    } catch (const Unavailable& missing) {
      GTEST_SKIP() << missing.what();
    }
  }
}

TEST(PackedTypes, TheVerifierKnowsTheirRules) {
  const auto message = [](const std::string& form, const std::string& statement) -> std::string {
    try {
      verify(load_text(fmt::format(R"(
@T.prim_func(form="{}")
def kernel(A: T.Tensor((4,), "int32")):
    with T.Kernel(1, threads=1) as bx:
        {}
)",
                                   form, statement)));
    } catch (const Diagnostic& refusal) {
      return refusal.message();
    }
    return "";
  };
  const std::string lane = R"(A[0] = T.extract_lane(T.cast(A[1], "int32x2"), 1))";
  EXPECT_EQ(message("thread", lane), "");
  EXPECT_THAT(message("synced", lane), HasSubstr("left in synced form"));
  EXPECT_THAT(message("thread", R"(v = T.alloc_local((), "int32x2"))"), HasSubstr("held after tile form"));
  EXPECT_THAT(message("tile", R"(A[0] = T.extract_lane(T.cast(A[1], "int32x2"), 2))"), HasSubstr("no lane 2"));
  EXPECT_THAT(message("tile", R"(A[0] = T.cast(T.cast(A[1], "int32x2"), "int32"))"), HasSubstr("number of lanes"));
}

}  // namespace
}  // namespace tilec::testing
