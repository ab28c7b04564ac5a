#include "tests/script/script_fixture.h"
#include "tilec/ir/structural.h"
#include "tilec/script/dialect.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(Traced, NamesAreSnapshotsAndVariablesAreStored) {
  const char* body = R"(v = T.alloc_var('int32', 1)
w = T.alloc_var('int32', init=2)
old = v
v, w = w, v
v += 10
Out[0] = old
Out[1] = v
Out[2] = w
Out[3] = A[-1])";
  EXPECT_THAT(run_file(kernel_file(body), 4), ElementsAre(1, 12, 1, 63));
}

TEST(Traced, MacrosTakeScalarsByValueAndRefsByPlace) {
  const char* macro =
      "@T.macro\ndef bump(copy, place: T.Ref, index: T.Ref):\n  index += 1\n  place += copy\n  copy = 0\n";
  const char* body = "v = T.alloc_var('int32', 2)\nif tx == 0:\n  bump(v, Out[v], v)\n  Out[0] = v";
  EXPECT_THAT(run_file(kernel_file(body, macro), 4), ElementsAre(3, 0, 2, 0));
}

TEST(Traced, LoopsWithStepsAndExplicitBranches) {
  const char* body = R"(for i in range(6, -1, -3):
  Out[i] = i + 1
for i, j in T.grid(1, 2):
  with T.If(j == 0):
    with T.Then():
      Out[1] = 8
    with T.Else():
      Out[2] = 9)";
  EXPECT_THAT(run_file(kernel_file(body), 7), ElementsAre(1, 8, 9, 4, 0, 0, 7));
}

TEST(Traced, PersistentLoopsTakeEachTileOnceInPanels) {
  const char* body = R"(if tx < 2:
  turn = T.alloc_var('int32', tx)
  for row, col in T.Persistent([2, 3], 2, tx, 2):
    Out[row * 3 + col] += turn + 1
    turn += 2)";
  EXPECT_THAT(run_file(kernel_file(body), 7), ElementsAre(1, 2, 5, 3, 4, 7, 0));
}

TEST(Traced, LocalTilesAreWorkedOnByEachThread) {
  const char* body = R"(pair = T.alloc_local((2,), 'int32')
total = T.alloc_local((1,), 'int32')
start = tx * 2
stop = (tx + 1) * 2
T.copy(A[start:stop], pair)
T.reduce_sum(pair, total)
Out[tx] = total[0] + T.warp_reduce_max(tx) * T.any_of(A[0:2]) + T.all_of(A))";
  EXPECT_THAT(run_file(kernel_file(body), 3), ElementsAre(32, 36, 40));
}

TEST(Traced, ReducersTransposesAndSafeValues) {
  const char* body = R"(T.annotate_safe_value({A: 7})
tile = T.alloc_shared((2, 3), 'int32')
flipped = T.alloc_shared((3, 2), 'int32')
sums = T.alloc_reducer((3,), 'int32')
for i in T.Parallel(2):
  for j in T.Parallel(3):
    tile[i, j] = A[i * 62 + j]
T.transpose(tile, flipped)
T.reducer_init(sums)
for j, i in T.Parallel(3, 2):
  sums[j] = sums[j] + flipped[j, i] - 1
T.finalize_reducer(sums, Out[0:3]))";
  EXPECT_THAT(run_file(kernel_file(body), 3), ElementsAre(60, 62, 7));
}

TEST(Traced, ALayoutOnAGlobalTensorMovesItsElements) {
  const char* body = "T.annotate_layout({Out: T.Layout((64,), lambda i: [i % 2, i // 2])})\nT.copy(A, Out)";
  EXPECT_THAT(run_file(kernel_file(body), 3), ElementsAre(0, 2, 4));
}

TEST(Traced, AFragmentFunctionIsFittedToDigits) {
  const char* body =
      "x = T.alloc_fragment((4, 12), 'int32')\n"
      "T.annotate_layout({x: T.Fragment((4, 12), lambda i, j, r: (r * 16 + i * 4 + j // 3, j % 3), replicate=2)})";
  EXPECT_THAT(to_script(load_source(kernel_file(body)).module),
              HasSubstr("threads=[(1, 4, 3), (0, 4, 1), (-1, 2, 0)], registers=[(1, 3, 1)]"));
}

TEST(Traced, WhatRunTimeControlWouldChangeIsRefused) {
  const char* helpers = "def bump(state):\n  state['at'] += 1\n";
  const std::pair<const char*, const char*> cases[] = {
      {"x = 1\nif tx > 3:\n  x = 2\nOut[tx] = x", "'x' is bound again under run-time control"},
      {"x = 1\nif tx > 3:\n  x = 2\nelse:\n  Out[tx] = x", "'x' is bound again under run-time control"},
      {"if tx > 3:\n  x = A\nelse:\n  x = Out\nx[0] = 1", "leading axis"},
      {"x = 'int8'\nwith T.ws(0):\n  x = 'int32'\nOut[0] = T.cast(A[0], x)", "'x' is bound again"},
      {"x = 0\nfor i in range(4):\n  Out[x] = i\n  x += 1", "'x' is read in a run-time loop"},
      {"x = A[0]\nfor i in range(4):\n  x = x * 2\n  Out[i] = x", "'x' is read in a run-time loop"},
      {"x = 0\nwhile A[x] < 3:\n  x = 5", "'x' is read in a run-time loop"},
      {"a, b = A, Out\nfor i in range(4):\n  b[i] = a[i]\n  a, b = b, a", "'a' is read in a run-time loop"},
      {"state = {'at': 0}\nfor i in range(4):\n  Out[state['at']] = i\n  bump(state)", "this changes a dict"},
      {"items = [1]\nif tx > 3:\n  items[0] = 2\nOut[tx] = items[0]", "this changes a list"},
      {"Out[0] = (tx, 1) == (0, 1)", "known only at run time"},
      {"Out[0] = {0: 5}.get(tx, 6)", "tx is a run-time value"},
  };
  for (const auto& [body, words] : cases)
    EXPECT_THAT(refusal(kernel_file(body, helpers)), AllOf(HasSubstr("k.py:"), HasSubstr(words))) << body;
}

TEST(Traced, NamesMayBeReusedWithinTheirBlocks) {
  const char* body = R"(x = 1
for i in range(2):
  x = 2
  x = x + i
  Out[i] = x
same = 4
if tx == 0:
  same = 4
Out[2] = same)";
  EXPECT_THAT(run_file(kernel_file(body), 3), ElementsAre(2, 3, 4));
}

TEST(Traced, AndAndOrGiveAnOperand) {
  const char* body =
      "Out[0] = A[0] or 7\nOut[1] = A[5] or 7\nOut[2] = A[5] and A[6]\nOut[3] = A[0] > 0 and 9 or 4\n"
      "Out[4] = A[3] in range(5)";
  EXPECT_THAT(run_file(kernel_file(body), 5), ElementsAre(7, 5, 6, 4, 1));
}

TEST(Traced, MistakesAreExplained) {
  const std::pair<const char*, const char*> cases[] = {
      {"x = T.alloc_sharde((4,), 'int32')", "did you mean 'alloc_shared'?"},
      {"T.copy(A, Out, disable_tmaa=True)", "did you mean 'disable_tma'?"},
      {"Out[0] = A[0, 0]", "'A' has shape (64,) and takes 1 index, not 2"},
      {"Out[tx / 2] = 0", "'/' is ambiguous"},
      {"Out[0] = tx ** 2", "use T.pow"},
      {"Out[0] = [1, 2][tx]", "tx is a run-time value"},
      {"x = T.alloc_shared((tx,), 'int32')", "must be known at compile time"},
      {"x = T.alloc_shared((8,), 'int32')\nT.copy(A[0:16], x)", "cannot copy 'A' (16,) to 'x' (8,)"},
      {"x = T.alloc_fragment((4, 8), 'int32')\nT.gemm(x, x, x)", "K is 8 for 'x' (4, 8) but 4"},
      {"x = T.alloc_fragment((4, 8), 'int32')\nT.reduce_sum(x, x)", "gives (4,)"},
      {"x = T.reshape(A, (3, 20))", "their sizes differ"},
      {"x = T.alloc_local((4,), 'int32')\nfor i in T.Parallel(4):\n  x[i] = 0", "a variable of T.Parallel"},
      {"for i in T.Parallel(4):\n  T.copy(A, Out)", "cannot stand inside T.Parallel"},
      {"for i in T.Parallel(4):\n  break", "needs a serial loop"},
      {"for i in [1, 2]:\n  pass", "cannot loop over this list"},
      {"while True:\n  pass", "always true"},
      {"for i in range(4):\n  x = A[i]\nOut[0] = x", "'x' is used after the run-time block"},
      {"if tx > 0:\n  return", "cannot return from inside"},
      {"x = tx > 0 and T.atomic_add(Out[0], 1, return_prev=True)", "cannot hold statements"},
      {"T.annotate_pass_configs({'tl.enable_fast_mth': True})", "tl.enable_fast_math"},
      {"T.annotate_pass_configs({tilelang.PassConfigKey.TL_FAST: True})", "TL_FAST"},
      {"x = T.Fragment((8,), lambda i: (i * i, 0))", "breaks the pattern"},
      {"x = T.Fragment((8,), lambda i: (i % 4, 0))", "[0] and [4] both map to thread 0, slot 0"},
  };
  for (const auto& [body, words] : cases)
    EXPECT_THAT(refusal(kernel_file(body)), AllOf(HasSubstr("k.py:"), HasSubstr(words)));
}

TEST(Traced, AMistakeInAMacroShowsTheCall) {
  EXPECT_THAT(refusal(kernel_file("load(A)", "@T.macro\ndef load(x):\n  y = x[0, 0]")),
              AllOf(HasSubstr("k.py:5:7: error"), HasSubstr("k.py:10:5: note: in the call of 'load'")));
}

constexpr const char* kEager = R"(
import tilelang
import tilelang.language as T
@tilelang.jit(pass_configs={'tl.enable_fast_math': False}, compile_flags='-O3')
def eager(X, scale: T.float32, Bias, block: int = 8):
    M, N = T.const('M, N')
    T.annotate_pass_configs({tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})
    T.annotate_compile_flags(['-g'])
    shape = [M, N]
    Bias: T.Tensor[[N], T.float16]
    X: T.Tensor(shape)
    First, Second = T.empty(M, N), T.empty([max(N, block)], 'int8')
    return Second, First
def outer(rows):
    @tilelang.jit(out_idx=[-1])
    def inner(cols, dtype='int8'):
        @T.prim_func
        def main(Y: 'T.Tensor((rows, cols), dtype)'): pass
        return main
    return inner
)";

TEST(Forms, AnEagerKernelTakesItsSizesFromTheInputs) {
  const PrimFunc func =
      entry_of(load_source(kEager, {.kernel = "eager", .inputs = {{"X", {DType::Float32, {3, 5}}}}}).module);
  std::vector<std::string> params;
  for (const Var& param : func->params)
    params.push_back(buffer_of(func, param) ? to_script(buffer_of(func, param)) : param.name());
  EXPECT_THAT(params, ElementsAre("X: T.Tensor((3, 5), \"float32\")", "scale", "Bias: T.Tensor((5,), \"float16\")",
                                  "First: T.Tensor((3, 5), \"float32\")", "Second: T.Tensor((8,), \"int8\")"));
  EXPECT_EQ(to_script(func->attrs.get(kOutIdxAttr)), "[-1, -2]");
  EXPECT_EQ(to_script(func->attrs.get(kPassConfigsAttr)), "{\"tl.enable_fast_math\": False}");
  EXPECT_EQ(to_script(func->attrs.get(kCompileFlagsAttr)), "[\"-g\", \"-O3\"]");
}

TEST(Forms, AFactoryOfFactoriesTakesTheNamesOfBoth) {
  const Loaded loaded =
      load_source(kEager, {.kernel = "outer", .defines = {{"rows", "2"}, {"cols", "1 << 2"}, {"dtype", "half"}}});
  EXPECT_THAT(to_script(loaded.module), AllOf(HasSubstr("Y: T.Tensor((2, 4), \"float16\")"), HasSubstr("[-1]")));
}

TEST(Forms, WhatIsMissingOrMisspeltIsNamed) {
  EXPECT_THAT(refusal(kEager), AllOf(HasSubstr("several kernels"), HasSubstr("eager(X, scale, Bias, block=...)")));
  EXPECT_THAT(refusal(kEager, {.kernel = "outre"}), HasSubstr("did you mean 'outer'?"));
  EXPECT_THAT(refusal(kEager, {.kernel = "eager", .defines = {{"M", "1"}}}), HasSubstr("needs a value for N"));
  EXPECT_THAT(refusal(kEager, {.kernel = "outer", .defines = {{"rows", "1"}, {"cols", "1"}, {"dtpye", "x"}}}),
              HasSubstr("did you mean 'dtype'?"));
  std::string conflicting = kEager;
  conflicting.insert(conflicting.find("pass_configs="), "out_idx=-1, ");
  EXPECT_THAT(refusal(conflicting, {.kernel = "eager", .defines = {{"M", "1"}, {"N", "1"}}}),
              HasSubstr("Out index conflict"));
}

TEST(Forms, LowLevelSpellings) {
  const char* text = R"(
from tvm.script import tirx as TS
from tilelang import tvm
@TS.prim_func(private=True)
def func(A: TS.Buffer(16, "float32")):
    B = TS.alloc_buffer((16,), dtype="float32", scope="shared")
    tx = TS.launch_thread("threadIdx.x", 16)
    B_1 = TS.decl_buffer((16,), data=B.data, scope="shared")
    B_1[tx] = A[tx]
    TS.evaluate(TS.call_intrin("float32", tvm.tirx.op.Op.get("tl.atomic_add_elem_op"),
        TS.tvm_access_ptr(TS.type_annotation("float32"), B.data, tx, 1, 3), TS.float32(1), TS.int32(0)))
)";
  EXPECT_THAT(to_script(load_source(text).module),
              AllOf(HasSubstr("tx = T.launch_thread(\"threadIdx.x\", 16)"), HasSubstr("data=B.data"),
                    HasSubstr("T.atomic_add(B[tx], 1.0)")));
}

// Each test has a process of its own, so this load is the first call.
TEST(Dialects, ABackEndsNamesAreThereWithoutInitialising) {
  EXPECT_THAT(to_script(load_source(kernel_file("Out[0] = T.int32(T.__exp(T.float32(A[0])))")).module),
              HasSubstr("exp("));
}

TEST(Dialects, ARegisteredNameLivesInItsDialectAlone) {
  register_script_name("toy", "toy_double", [](T::Builder&, const ScriptCall& call) {
    return ScriptArgument{call.positional.at(0).value * 2};
  });
  register_script_alias("toy", "toy_twice", "toy_double");
  const char* body = "assert Toy.toy_twice is Toy.toy_double and Toy.copy is T.copy\nOut[0] = Toy.toy_twice(A[4])";
  EXPECT_THAT(run_file(kernel_file(body, "from tilelang.toy import language as Toy"), 1), ElementsAre(8));
  EXPECT_THAT(refusal(kernel_file("T.toy_double(1)")), HasSubstr("belongs to the toy dialect"));
  EXPECT_THAT(dialect_names("cuda"), AllOf(Contains("ws"), Contains("__log"), Not(Contains("toy_double"))));
  EXPECT_THAT(dialect_names("rocm"), AllOf(Contains("gemm"), Not(Contains("ws"))));
}

TEST(Builder, AGemmEqualsItsScript) {
  T::Builder b;
  const Buffer x = b.tensor("A", {256, 256}, DType::Float16);
  const Buffer y = b.tensor("C", {256, 256}, DType::Float32);
  b.kernel({4, 4}, {128}, [&](const Vars& block) {
    const Buffer left = b.alloc_shared("left", {64, 32}, DType::Float16);
    const Buffer right = b.alloc_shared("right", {64, 32}, DType::Float16);
    const Buffer acc = b.alloc_fragment("acc", {64, 64}, DType::Float32);
    b.clear(acc);
    b.pipelined(8, 3, [&](const Var& k) {
      b.copy(T::at(x, {block[1] * 64, k * 32}), left);
      b.copy(T::at(x, {block[0] * 64, k * 32}), right);
      b.gemm(left, right, acc, {.transpose_b = true});
    });
    b.copy(acc, T::at(y, {block[1] * 64, block[0] * 64}));
  });
  const char* script = R"(
import tilelang.language as T
@T.prim_func
def main(A: T.Tensor((256, 256), 'float16'), C: T.Tensor((256, 256))):
    with T.Kernel(4, 4) as (bx, by):
        left, right = T.alloc_shared((64, 32), 'float16'), T.alloc_shared((64, 32), 'float16')
        acc = T.alloc_fragment((64, 64), 'float32')
        T.clear(acc)
        for k in T.Pipelined(8, num_stages=3):
            T.copy(A[by * 64:(by + 1) * 64, k * 32:k * 32 + 32], left)
            T.copy(A[bx * 64, k * 32], right)
            T.gemm(left, right, acc, transpose_B=True)
        T.copy(acc, C[by * 64, bx * 64])
)";
  EXPECT_TRUE(structural_equal(b.finish(), entry_of(load_source(script).module)));
}

}  // namespace
}  // namespace tilec::testing
