#include <cmath>
#include <random>

#include <gtest/gtest.h>

#include "passes/build.h"
#include "tilec/ir/json.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/structural.h"
#include "tilec/ir/verifier.h"
#include "tilec/script/load.h"

namespace tilec {
namespace {

constexpr DType kTypes[] = {DType::Int8,    DType::Int32,   DType::Int64,  DType::UInt32,
                            DType::Float16, DType::Float32, DType::Float64};

/// Makes the same valid module from the same seed, except that constant number `mutated` gets another value.
class RandomIr {
 public:
  explicit RandomIr(unsigned seed, int mutated = -1) : random_(seed), mutated_(mutated) {}

  Module module() {
    const Var size("n");
    const Buffer tensor = make_buffer("A", {size, 16}, DType::Float32);
    const Var block("bx");
    const Var thread("tx");
    vars_ = {size, block, thread};
    buffers_ = {tensor};
    const Stmt launch =
        Launch{.grid = {size}, .threads = 32, .block_vars = {block}, .thread_var = thread, .body = statements(3)};
    const PrimFunc func({{tensor->data}, {{tensor->data, tensor}}, launch});
    return make_module(with_attr(with_attr(func, "table", TensorValue({DType::Int64, {2}, {-1, 1LL << 40}})), "hook",
                                 FunctionName({"f\"é"})));
  }

  int constants = 0;
  Expr mutant;

 private:
  size_t below(size_t limit) { return random_() % limit; }
  DType some_type() { return kTypes[below(std::size(kTypes))]; }
  std::string some_name() { return std::vector<std::string>{"x", "x_1", "T", "for", "é", "a b"}[below(6)]; }

  Expr number(DType dtype) {
    constexpr double kValues[] = {0, -0.0, 1, -7, 0.1, 1e30, HUGE_VAL, NAN};
    const double value = kValues[below(std::size(kValues))];
    if (constants++ == mutated_) return mutant = make_int(dtype, 99);
    return make_float(dtype, value);
  }

  Expr condition(int depth) {
    const DType dtype = some_type();
    const auto op = static_cast<BinaryOp>(static_cast<size_t>(BinaryOp::Eq) + below(6));
    Expr test = Binary{op, value(dtype, depth), value(dtype, depth)};
    if (below(4) == 0) test = Unary{UnaryOp::Not, test};
    if (depth > 0 && below(3) == 0)
      return Binary{below(2) == 0 ? BinaryOp::And : BinaryOp::Or, test, condition(depth - 1)};
    return test;
  }

  Exprs indices(const Buffer& buffer, int depth) {
    Exprs all;
    for (size_t axis = 0; axis < buffer->shape.size(); ++axis) all.push_back(value(DType::Int32, depth));
    return all;
  }

  Expr value(DType dtype, int depth) {
    const Var var = vars_[below(vars_.size())];
    const Buffer buffer = buffers_[below(buffers_.size())];
    const size_t choice = depth == 0 ? below(2) : below(8);
    if (choice == 0) return number(dtype);
    if (choice == 1) return cast(dtype, var);
    if (choice == 2) return cast(dtype, Load{buffer, indices(buffer, depth - 1)});
    if (choice == 3) return Select{condition(depth - 1), value(dtype, depth - 1), value(dtype, depth - 1)};
    if (choice == 4) return Unary{UnaryOp::Neg, value(dtype, depth - 1)};
    if (choice == 5) return Call{dtype, find_op("abs"), {value(dtype, depth - 1)}};
    auto op = static_cast<BinaryOp>(below(is_float(dtype) ? 4 : 15));
    if (op == BinaryOp::Div && !is_float(dtype)) op = BinaryOp::Min;
    return Binary{op, value(dtype, depth - 1), value(dtype, depth - 1)};
  }

  Stmt statement(int depth) {
    const Buffer buffer = buffers_[below(buffers_.size())];
    const Var var(some_name(), some_type());
    const size_t choice = below(depth == 0 ? 5 : 8);
    if (choice == 0) {
      Stmt binding = Let{value(var.dtype(), 3), var};
      vars_.push_back(var);
      return binding;
    }
    if (choice == 1)
      return Alloc{
          buffers_.emplace_back(make_buffer(some_name(), {4, 8}, some_type(), static_cast<Scope>(1 + below(4))))};
    if (choice == 2) return Store{buffer, value(buffer->dtype, 3), indices(buffer, 1)};
    if (choice == 3)
      return Atomic{static_cast<Combiner>(below(3)), buffer, value(buffer->dtype, 1), indices(buffer, 1)};
    if (choice == 4) return Fill{Region({buffer, indices(buffer, 1), {2, 4}}), value(buffer->dtype, 1)};
    if (choice == 5) return If{condition(2), statements(depth - 1), below(2) == 0 ? statements(depth - 1) : Stmt()};
    if (choice == 6) return While{condition(1), statements(depth - 1)};
    const Var index(some_name());
    return For{value(DType::Int32, 1),      value(DType::Int32, 1), index, static_cast<LoopKind>(below(3)), 0,
               statements(depth - 1, index)};
  }

  Stmt statements(int depth, const Var& bound = {}) {
    const Vars outer_vars = vars_;
    const std::vector<Buffer> outer_buffers = buffers_;
    if (bound) vars_.push_back(bound);
    Stmts block;
    for (size_t count = below(4) + depth / 3; count > 0; --count) block.push_back(statement(depth));
    vars_ = outer_vars;
    buffers_ = outer_buffers;
    return seq(block);
  }

  std::mt19937 random_;
  int mutated_;
  Vars vars_;
  std::vector<Buffer> buffers_;
};

constexpr unsigned kSeeds = 300;

TEST(RandomIr, TextAndJsonGiveBackAnEqualModuleWithTheSameHash) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    const Module module = RandomIr(seed).module();
    verify(module);
    for (const Object& copy : {Object(RandomIr(seed).module()), Object(load_source(to_script(module)).module),
                               load_json(save_json(module))}) {
      ASSERT_NO_THROW(assert_structural_equal(module, copy)) << "seed " << seed;
      ASSERT_EQ(structural_hash(module), structural_hash(copy)) << "seed " << seed;
    }
  }
}

TEST(RandomIr, OneMutationGivesAPathThatEndsAtIt) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    RandomIr original(seed);
    const Module module = original.module();
    if (original.constants == 0) continue;
    RandomIr changed(seed, static_cast<int>(seed) % original.constants);
    const Module mutated = changed.module();
    const auto mismatch = get_first_structural_mismatch(module, mutated);
    ASSERT_TRUE(mismatch) << "seed " << seed;
    EXPECT_TRUE(mismatch->rhs.node.same_as(changed.mutant)) << mismatch->rhs.text;
    EXPECT_TRUE(mismatch->rhs.text.ends_with(".value"));
    EXPECT_NE(structural_hash(module), structural_hash(mutated));
  }
}

}  // namespace
}  // namespace tilec
