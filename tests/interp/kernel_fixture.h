#pragma once

#include <gmock/gmock.h>

#include "tilec/interp/interpreter.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"

namespace tilec::testing {

/// Small kernels made of raw nodes, over an input `A` that holds 1, 2, 3, ... and an output `B`.
class KernelTest : public ::testing::Test {
 protected:
  static constexpr int kSize = 128;

  KernelTest() {
    for (int n = 0; n < kSize; ++n) input.set(n, Scalar::from_int(DType::Float32, n + 1));
  }

  static Expr at(const Buffer& buffer, const Expr& index) { return Load{buffer, {index}}; }
  static Expr address(const Buffer& buffer, const Expr& index) { return Address{buffer, {index}}; }
  static Stmt store(const Buffer& buffer, const Expr& index, const Expr& value) {
    return Store{buffer, cast(buffer->dtype, value), {index}};
  }
  static Stmt op(std::string_view name, Exprs args = {}) { return Evaluate{call(name, std::move(args))}; }
  static Stmt when(const Expr& condition, const Stmts& body) { return If{condition, seq(body)}; }
  static Stmt repeat(const Var& var, const Expr& count, const Stmts& body) {
    return For{.min = 0, .extent = count, .var = var, .body = seq(body)};
  }

  /// `body` runs after the allocation of `S`.
  Module kernel(Form form, const Stmts& body, int blocks = 1) const {
    const Launch launch{
        .grid = {blocks}, .threads = kSize, .block_vars = {bx}, .thread_var = tx, .body = seq({Alloc{S}, seq(body)})};
    return make_module(PrimFunc({.params = {A->data, B->data},
                                 .buffer_map = {{A->data, A}, {B->data, B}},
                                 .body = launch,
                                 .form = form,
                                 .explicit_bounds = form == Form::Synced}));
  }

  /// The fault's report, or an empty string.
  std::string run(Form form, const Stmts& body, int blocks = 1) {
    output = Tensor(DType::Float32, {kSize});
    try {
      report = interpret(kernel(form, body, blocks), Arguments{input, output}, options);
    } catch (const Fault& fault) {
      return fault.what();
    }
    return "";
  }

  double result(int index) const { return output.get(index).as_double(); }

  const Buffer A = make_buffer("A", {kSize}, DType::Float32);
  const Buffer B = make_buffer("B", {kSize}, DType::Float32);
  const Buffer S = make_buffer("S", {kSize}, DType::Float32, Scope::Shared);
  const Var tx{"tx"};
  const Var bx{"bx"};
  const Var i{"i"};
  Tensor input{DType::Float32, {kSize}};
  Tensor output;
  InterpreterOptions options;
  InterpreterReport report;
};

}  // namespace tilec::testing
