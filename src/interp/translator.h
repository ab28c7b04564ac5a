#pragma once

#include "src/interp/program.h"
#include "src/runtime/storage_use.h"

namespace tilec::interp {

/// Turns one launch into a Program. Expressions are in translate_exprs.cpp, statements in translate_stmts.cpp.
class Translator {
 public:
  explicit Translator(const Surroundings& surroundings) : around_(surroundings) {}

  Program translate(const Stmt& launch);

 private:
  /// The jumps of a loop's Break and Continue statements, which wait for their targets.
  struct Loop {
    std::vector<int> breaks;
    std::vector<int> continues;
  };

  Operand temporary(DType dtype);
  Operand constant(Scalar value);
  int emit(Instruction instruction);
  Operand compute(Instruction instruction, DType dtype);
  Operand compute(BinaryOp op, const Operand& a, const Operand& b);
  int here() const { return static_cast<int>(program_.code.size()); }
  void land_here(int jump) { program_.code[jump].target = here(); }

  Storage& storage_of(const Buffer& buffer);
  const Window& window_of(const Buffer& buffer);
  int site(const Buffer& buffer = {}, const Span& span = {});
  bool can_race(const Buffer& buffer) const;

  Operand value_of(const Expr& expr);
  std::vector<Operand> values_of(const Exprs& exprs);
  Operand value_of_variable(const Expr& var);
  Operand value_of_binary(const Binary& binary);
  Operand value_of_call(const Expr& expr);
  Operand choose(const Operand& condition, const Expr& true_value, const Expr& false_value);

  void bind_launch(const Launch& launch);
  void form_gang(const Launch& launch);
  void bind_launch_threads(const Stmt& body);
  void bind_index(const Var& var, bool of_block, int64_t divisor, int64_t extent);
  void order_if(bool needed);
  void scoped(const Stmt& body);
  void statement(const Stmt& stmt);
  void action(const Stmt& stmt);
  void let(const Let& let);
  void alloc(const Buffer& buffer);
  void write(Code code, const Buffer& buffer, const Exprs& indices, const Expr& value, const Operand& result);
  void branch(const If& branch);
  void jump(const Jump& jump);
  void counted_loop(const For& loop);
  void while_loop(const While& loop);
  Loop loop_body(const Stmt& body);
  void parallel(const Parallel& loop);
  /// Null regions and scalars are left out.
  void tile_op(std::vector<Region> regions, const Exprs& scalars);
  void tile_statement(const Stmt& stmt);

  const Surroundings& around_;
  Program program_;
  StorageUse use_;
  StorageUse parallel_use_;  ///< of the Parallel being translated
  std::unordered_map<const Node*, Operand> variables_;
  std::unordered_map<uint64_t, int> constants_;
  std::unordered_map<const Node*, Storage*> storages_;
  std::unordered_map<const Node*, const Window*> windows_;
  std::vector<Loop> loops_;
  int next_register_ = 0;
  bool ordered_ = true;  ///< whether statements here are ordered implicitly
  Stmt statement_;
  Span span_;
};

}  // namespace tilec::interp
