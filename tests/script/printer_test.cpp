#include <cmath>
#include <filesystem>
#include <sstream>

#include "src/support/files.h"
#include "tests/script/script_fixture.h"
#include "tilec/driver/compile.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/structural.h"

namespace tilec::testing {
namespace {

using ::testing::HasSubstr;

void expect_round_trip(const Module& module) {
  const std::string text = to_script(module);
  const Module read = load_source(text).module;
  const auto mismatch = get_first_structural_mismatch(module, read);
  EXPECT_FALSE(mismatch) << mismatch->lhs.text << '\n' << text;
  EXPECT_EQ(to_script(read), text);
}

Module evaluating(const Vars& params, const Exprs& values) {
  Stmts body;
  for (const Expr& value : values) body.emplace_back(Evaluate{value});
  return make_module(PrimFunc({.params = params, .body = seq(body)}), "a b");
}

TEST(Printer, EverySampleKernelLoadsAndReadsBack) {
  const std::string root = TILEC_SOURCE_DIR "/tests/kernels/";
  const std::string table = read_file(TILEC_SOURCE_DIR "/tests/script/kernel_arguments.txt");
  std::istringstream rows(table);
  for (std::string row; std::getline(rows, row);) {
    std::istringstream words(row);
    std::string path;
    LoadOptions options;
    words >> path >> options.kernel;
    for (std::string word; words >> word;)
      options.defines.emplace_back(word.substr(0, word.find('=')), word.substr(word.find('=') + 1));
    SCOPED_TRACE(path);
    expect_round_trip(load_file(root + path, options).module);
  }
  for (const char* folder : {"tier1", "tier2", "regressions"}) {
    for (const auto& file : std::filesystem::directory_iterator(root + folder)) {
      if (file.path().extension() != ".py") continue;
      EXPECT_THAT(table, HasSubstr(file.path().filename().string()));
    }
  }
}

TEST(Printer, EveryStageOfLoweringReadsBack) {
  struct ReadBack : Instrument {
    void after(const Pass& pass, const PassResult& result) override {
      SCOPED_TRACE(pass.name);
      expect_round_trip(result.module);
      ++stages;
    }
    int stages = 0;
  };
  const LoadOptions sizes{
      .kernel = "kernel",
      .defines = {
          {"batch", "1"}, {"heads", "2"}, {"seq_q", "200"}, {"seq_kv", "256"}, {"dim", "64"}, {"causal", "True"}}};
  const Module attention = load_file(TILEC_SOURCE_DIR "/tests/kernels/tier1/flash_attention.py", sizes).module;
  for (const char* target : {"cpu", "cuda:sm_80", "cuda:sm_90a"}) {
    const auto reader = std::make_shared<ReadBack>();
    lower(attention, {.target = target, .instruments = {reader}});
    EXPECT_GT(reader->stages, 5) << target;
  }
}

TEST(Printer, ConstantsAndUnfoldedOperatorsSurvive) {
  const Var x("lambda");
  const Var y("lambda");
  Exprs values{Expr(-0.0),
               Expr(0.1),
               Expr(1e-45),
               Expr(3e38),
               make_float(DType::Float64, 0.1),
               make_float(DType::Float16, NAN),
               FloatImm{DType::BFloat16, -HUGE_VAL},
               make_int(DType::UInt64, -1),
               make_int(DType::Int64, INT64_MIN),
               INT32_MIN,
               make_int(DType::Int64, 1),
               make_string("a\"\\\n\x01 é"),
               Unary{UnaryOp::Neg, 5},
               Unary{UnaryOp::Neg, -x},
               Unary{UnaryOp::BitNot, -5},
               Cast{DType::Int32, 1},
               equal(logical_not(x < y), x > y)};
  for (int outer = 0; outer <= static_cast<int>(BinaryOp::Shr); ++outer) {
    for (int inner = 0; inner <= static_cast<int>(BinaryOp::Shr); ++inner) {
      if (outer == static_cast<int>(BinaryOp::Div) || inner == static_cast<int>(BinaryOp::Div)) continue;
      const Expr nested = Binary{static_cast<BinaryOp>(inner), x, -1};
      values.emplace_back(Binary{static_cast<BinaryOp>(outer), nested, y});
      values.emplace_back(Binary{static_cast<BinaryOp>(outer), y, nested});
    }
  }
  expect_round_trip(evaluating({x, y}, values));
}

constexpr const char* kEveryNode = R"(@I.ir_module(entry="main", version=1)
class Module:
    @T.prim_func(form="synced", explicit_bounds=True)
    def device(A: T.Tensor((8,), "float32", alignment=16)):
        t = T.launch_thread("threadIdx.x", 8)
        with T.unordered():
            T.tvm_storage_sync("shared.dyn")
            old = T.atomic_max(A[t], 1.0, memory_order="acquire")
        while t < 3 and not (t == 1):
            if t == 0:
                break
            elif t == 1:
                continue
            else:
                pass
        assert t >= 0, "message"
        T.vector_move(T.address_of(A[0]), T.address_of(A[4]), 4)
        return

    @T.prim_func(form="tile", attrs={"a": [1, {"b": True}]})
    def main(A: T.Tensor((n, 8), "float32", strides=(9, 1), padding=1.0), k: T.int64):
        n = T.dynamic("n")
        T.assume(n > 0)
        with T.Kernel(n, threads=32, panel_size=4, panels_by_column=True, prelude="x\n") as bx:
            tx = T.get_thread_binding()
            s = T.alloc_shared((8, 8), "float32", shared_layout=T.SharedLayout(panel=8, chunk=4, period=1, phases=2))
            v = T.decl_buffer((2,), "int64", data=s.data, scope="shared.dyn", byte_offset=16)
            f = T.alloc_fragment((8, 8), "float32")
            T.copy(A[bx:bx + 8, 0:8], s, is_async=True, barrier=T.address_of(v[0]), disable_tma=True, dispatch="x")
            T.fill(
                A[:n, 2:4],
                0.0,
                loop_layout=T.FragmentLayout((2,), threads=[(0, 2, 1)], registers=[], first_thread=4),
                dispatch="y"
            )
            for i in T.Pipelined(k, k + k, num_stages=2):
                T.gemm(s, s, f, transpose_A=True, policy="FullCol", clear_accum=i == k, is_async=True)
            T.reduce_max(f, s[0, 0:8], dim=0, absolute=True, clear=False)
            T.cumsum(s, s, dim=1, reverse=True)
            T.tile_atomic_add(A[0:8, 0:8], f)
            for i, j in T.Parallel(8, 8):
                f[i, j] = T.reinterpret(T.if_then_else(i < j, i, j), dtype="float32")
        T.invoke("device", A.data)
)";

TEST(Printer, EveryNodeAndFieldReadsBackAsWritten) {
  EXPECT_EQ(to_script(load_source(kEveryNode).module), kEveryNode);
  EXPECT_EQ(load_source(kEveryNode, {.kernel = "device"}).module->entry, "device");
}

TEST(Printer, AnotherVersionOrAStrayKeywordIsRefused) {
  const auto changed = [](std::string_view from, std::string_view to) {
    std::string text = kEveryNode;
    return text.replace(text.find(from), from.size(), to);
  };
  EXPECT_THAT(refusal(changed("version=1", "version=2")), HasSubstr("version 2"));
  EXPECT_THAT(refusal(changed("reverse=", "reversed=")), HasSubstr("no argument 'reversed'"));
}

TEST(Printer, LinesKnowTheirSourceAndTheMarkedNode) {
  const Module module = load_source(kernel_file("Out[tx] = A[tx] * 77")).module;
  const Stmt store = entry_of(module)->body.as<Launch>()->body;
  const ScriptLine last = to_script_lines(module, store.as<Store>()->value).back();
  EXPECT_TRUE(last.node.same_as(store));
  EXPECT_EQ(last.span.line(), 8);
  EXPECT_EQ(last.text.substr(last.mark_start, last.mark_length), "A[tx] * 77");
}

TEST(Printer, AVeryLongSumNeedsNoDeepStack) {
  const Var x("x");
  Expr sum = x;
  for (int i = 0; i < 100000; ++i) sum = sum + x;
  EXPECT_EQ(to_script(sum).size(), 400001U);
}

}  // namespace
}  // namespace tilec::testing
