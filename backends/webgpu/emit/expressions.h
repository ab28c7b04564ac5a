#pragma once

#include "backends/webgpu/emit/emitter.h"
#include "backends/webgpu/emit/memory.h"
#include "passes/scalars/routines.h"

namespace tilec::webgpu {

/// Prints the expressions of one device function. No operation of WGSL can trap, so both arms of a Select are
/// computed, and a long expression names its parts on the lines before it. No operator may have only constants as
/// operands, since WGSL refuses a constant that overflows.
class Expressions {
 public:
  Expressions(const Storages& storages, Code& code, bool fast_math)
      : memory(storages, *this, code), code_(code), fast_math_(fast_math) {}

  std::string print(const Expr& value);
  /// Writes a `let` for the variable.
  Var bind(const Var& var, const std::string& value);

  /// The low 32 bits of an integer as an int32, computed in 32 bits as far as can be.
  Expr low_word(const Expr& value) const;
  Expr simplified(const Expr& value) const;

  Memory memory;
  Facts facts;
  Var lane;  ///< the thread's number within its subgroup

 private:
  bool fits_word(const Expr& value) const;
  std::string infix(BinaryOp op, const Expr& a, const Expr& b);
  std::string print_by_kind(const Expr& value);
  std::string print_cast(const Cast& conversion);
  std::string print_from_integer(const Expr& value, DType to);
  std::string print_unary(const Unary& operation);
  std::string print_binary(const Expr& value, const Binary& operation);
  std::string print_division(const Binary& operation);
  std::string print_float_binary(const Binary& operation);
  std::string print_long_binary(const Binary& operation);
  std::string print_call(const Call& applied);
  std::string call_text(const std::string& function, const Exprs& args);
  std::string routine_function(const Routine& routine);
  std::string print_bit_count(const Call& applied);
  std::string print_shuffle(const Call& applied);

  Code& code_;
  ScalarRules rules_ = emitter_rules();
  bool fast_math_;
  bool in_routine_ = false;
};

}  // namespace tilec::webgpu
