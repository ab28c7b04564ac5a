// The builder makes the same functions as the script evaluator.

#include <cmath>

#include "tests/common/kernel_runs.h"
#include "tilec/ir/builder.h"
#include "tilec/ir/structural.h"

namespace tilec::testing {
namespace {

using enum DType;

PrimFunc returning_last(const PrimFunc& func) { return with_attr(func, kOutIdxAttr, List(ListNode{{Expr(-1)}})); }

TEST(Builder, MakesTheGemmExample) {
  T::Builder b;
  const Buffer A = b.tensor("A", {256, 512}, Float16);
  const Buffer B = b.tensor("B", {512, 384}, Float16);
  const Buffer C = b.tensor("C", {256, 384}, Float16);
  b.kernel({3, 2}, {128}, [&](const Vars& block) {
    const Buffer left = b.alloc_shared("a", {128, 32}, Float16);
    const Buffer right = b.alloc_shared("b", {32, 128}, Float16);
    const Buffer acc = b.alloc_fragment("acc", {128, 128}, Float32);
    b.clear(acc);
    b.pipelined(16, 3, [&](const Var& k) {
      b.copy(T::at(A, {block[1] * 128, k * 32}), left);
      b.copy(T::at(B, {k * 32, block[0] * 128}), right);
      b.gemm(left, right, acc);
    });
    b.copy(acc, T::at(C, {block[1] * 128, block[0] * 128}));
  });
  EXPECT_NO_THROW(assert_structural_equal(returning_last(b.finish()),
                                          entry_of(load_kernel("docs/examples/matmul.py", "M=256 N=384 K=512"))));
}

TEST(Builder, MakesTheAttentionExample) {
  const Expr scale = std::log2(std::exp(1.0)) / 8;
  T::Builder b;
  const auto tensor = [&](const char* name) { return b.tensor(name, {2, 4, 512, 64}, Float16); };
  const Buffer Q = tensor("Q"), K = tensor("K"), V = tensor("V"), Out = tensor("Out");
  b.kernel({4, 4, 2}, {256}, [&](const Vars& block) {
    const auto rows = [&](const Buffer& of, const Expr& tile) {
      return T::at(of, {block[2], block[1], tile * 128, 0});
    };
    const auto tile = [&](const char* name) { return b.alloc_shared(name, {128, 64}, Float16); };
    const auto column = [&](const char* name) { return b.alloc_fragment(name, {128}, Float32); };
    const Buffer q = tile("q"), k = tile("k"), v = tile("v");
    const Buffer scores = b.alloc_fragment("scores", {128, 128}, Float32);
    const Buffer weights = b.alloc_fragment("weights", {128, 128}, Float16);
    const Buffer acc = b.alloc_fragment("acc", {128, 64}, Float32);
    const Buffer peak = column("peak"), decay = column("decay"), total = column("total");
    const auto update = [&](const Buffer& of, auto value) {
      b.parallel(of->shape, [&](const Vars& i) { b.store(of, {i[0], i[1]}, value(b.load(of, {i[0], i[1]}), i)); });
    };
    b.copy(rows(Q, block[0]), q);
    b.clear(acc);
    b.clear(total);
    b.fill(peak, -T::infinity(Float32));
    b.pipelined(4, 2, [&](const Var& n) {
      b.copy(rows(K, n), k);
      b.copy(rows(V, n), v);
      update(scores,
             [&](const Expr&, const Vars& i) { return if_then_else(n * 128 + i[1] <= 511, 0, -T::infinity(Float32)); });
      b.gemm(q, k, scores, {.transpose_b = true, .policy = WarpPolicy::FullRow});
      b.copy(peak, decay);
      b.reduce(Combiner::Max, scores, peak, {.clear = false});
      b.parallel({128}, [&](const Vars& i) {
        b.store(decay, {i[0]}, T::math("exp2", {(b.load(decay, {i[0]}) - b.load(peak, {i[0]})) * scale}));
        b.store(total, {i[0]}, b.load(total, {i[0]}) * b.load(decay, {i[0]}));
      });
      update(scores, [&](const Expr& score, const Vars& i) {
        return T::math("exp2", {score * scale - b.load(peak, {i[0]}) * scale});
      });
      b.reduce(Combiner::Sum, scores, total, {.clear = false});
      update(acc, [&](const Expr& sum, const Vars& i) { return sum * b.load(decay, {i[0]}); });
      b.copy(scores, weights);
      b.gemm(weights, v, acc, {.policy = WarpPolicy::FullRow});
    });
    update(acc, [&](const Expr& sum, const Vars& i) { return sum / b.load(total, {i[0]}); });
    b.copy(acc, rows(Out, block[0]));
  });
  DictNode configs;
  configs.items.set("tl.enable_fast_math", make_bool(true));
  const Module parsed = load_kernel("docs/examples/attention.py", "batch=2 heads=4 length=512 dim=64");
  EXPECT_NO_THROW(assert_structural_equal(with_attr(returning_last(b.finish()), kPassConfigsAttr, Dict(configs)),
                                          entry_of(parsed)));
}

}  // namespace
}  // namespace tilec::testing
