#pragma once

#include <set>
#include <string>
#include <unordered_set>

#include "backends/common/identifiers.h"
#include "passes/scalars/legal_forms.h"
#include "passes/scalars/routines.h"
#include "tilec/ir/module.h"
#include "tilec/support/scalar.h"

namespace tilec {

/// Prints the device functions of a lowered module in a dialect of C++. It decides nothing: buffers are flat, and
/// barriers, guards and the meanings of scalar operations are written out. Floats narrower than float32 are held as
/// bits.
class CEmitter {
 public:
  explicit CEmitter(ScalarRules rules) : rules_(std::move(rules)) {}
  virtual ~CEmitter() = default;

  /// For `mark_origins`, see "src/pass/origin_marks.h".
  std::string emit(const Module& lowered, bool mark_origins = false);

  // For the emitters of ops.
  std::string expr(const Expr& value) { return print(value).text; }
  /// The buffer that an Address points into, and how many units of `bytes` into it, which must be a whole number.
  std::pair<std::string, std::string> base_and_offset(const Address& place, int64_t bytes);
  /// The same two, with the offset still an expression.
  std::string name(const Buffer& buffer) { return names_[buffer]; }
  Expr units_into(const Address& place, int64_t bytes) const;
  /// An offset as a sum: a start that is not negative unless it is the whole, and a step that unrolling makes constant.
  std::pair<std::string, std::string> start_and_step(const Expr& offset);
  /// Puts `definition` before the kernels unless a helper of that name is there, and returns the name.
  std::string helper(const std::string& name, std::string_view definition);
  /// Defines an inline function as a helper, and returns its name.
  std::string function(const std::string& result, const std::string& name, const std::string& parameters,
                       const std::string& body);
  virtual std::string type_name(DType dtype);
  virtual std::string pointer_type(DType dtype, Scope scope, bool is_const);

  virtual std::string reinterpret(DType from, DType to, const std::string& value) = 0;
  /// A function of the math library, for float32 or float64.
  virtual std::string math_function(const std::string& op, DType dtype);

 protected:
  /// Between `float` and the bits of a narrower float that the rules say the target converts.
  virtual std::string widen(DType from, const std::string& bits) = 0;
  virtual std::string narrow(DType to, const std::string& value) = 0;
  /// What goes before the helpers.
  virtual std::string preamble() = 0;
  /// The qualifiers of a helper function.
  virtual std::string inline_qualifiers() const = 0;
  /// Everything before the function's opening brace; `parameters` are those of the IR, each declared in full.
  virtual std::string signature(const std::string& name, const Launch& launch, std::vector<std::string> parameters) = 0;
  /// What the kernel whose signature was the last asked for starts with.
  virtual std::vector<std::string> first_lines() { return {}; }
  virtual std::string block_index(int axis) = 0;
  virtual std::string thread_index() = 0;
  virtual std::string declare_shared(const std::string& name, const Buffer& buffer) = 0;
  virtual std::string scalar_parameter(DType dtype) { return type_name(dtype); }
  virtual std::string pointer_cast(const std::string& type, const std::string& pointer);
  /// The element at `offset` of a buffer whose bytes are also used under another type.
  virtual std::string aliased_element(const Buffer& buffer, const std::string& offset);
  /// Without it, a float64 is held as its bits, and computed on in software.
  virtual bool has_float64() const { return true; }
  /// The suffix of a 64-bit integer's literal.
  virtual std::string_view long_suffix() const { return "ll"; }

  /// The function that gives the smaller or the larger of two integers. In the index of a register it must be one
  /// that the toolchain can fold.
  virtual std::string integer_extremum(BinaryOp op, DType dtype, bool must_fold);
  /// A call of any op that is not plain math; empty for one that needs no code.
  virtual std::string intrinsic(const Call& applied, const Span& span) = 0;
  /// An expression that performs the update and gives the old value.
  virtual std::string atomic(const Atomic& update, const std::string& pointer) = 0;
  /// The type that code of a prelude expects. Where it is not `type_name`, the function `tl_bit_cast` must be defined.
  virtual std::string foreign_type(DType dtype) { return type_name(dtype); }
  /// How far the toolchain is to unroll a serial loop; 0 leaves that to it.
  virtual int64_t trips_at_once(const For& /*loop*/) const { return 0; }
  virtual std::string condition(const If& branch) { return expr(branch.condition); }
  virtual std::string memory_fence() = 0;
  virtual std::string abort_with(const std::string& message) = 0;

  /// Defines it as a helper, and returns its name.
  std::string routine_function(const Routine& routine);
  Identifiers& names() { return names_; }
  const Facts& facts() const { return facts_; }
  std::string element(const Buffer& buffer, const Exprs& indices);

 private:
  /// Text, and how tightly it binds.
  struct Printed {
    std::string text;
    int precedence;
  };

  void emit_function(const std::string& name, const PrimFunc& func);
  void emit_stmt(const Stmt& stmt);
  void emit_by_kind(const Stmt& stmt);
  void emit_block(const std::string& head, const Stmt& body);
  void emit_alloc(const Buffer& buffer);
  void emit_view(const Buffer& buffer);
  void emit_branch(const If& branch);
  void emit_loop(const For& loop);
  void emit_atomic(const Atomic& update);
  void define(const Var& var, const std::string& value);
  void line(const std::string& text);

  Printed print(const Expr& value);
  std::string operand(const Expr& value, int precedence);
  Printed print_constant(Scalar value);
  Printed print_cast(const Cast& conversion);
  Printed print_unary(const Expr& value, const Unary& operation);
  Printed print_binary(const Expr& value, const Binary& operation);
  Printed print_sum(const Expr& value, bool as_unsigned);
  Printed print_call(const Expr& value, const Call& applied);
  Printed print_foreign_call(const Call& applied);
  Printed infix(BinaryOp op, const Expr& a, const Expr& b);
  Printed converted(DType dtype, const Printed& value);
  std::string call_text(const std::string& function, const Exprs& args);

  ScalarRules rules_;
  Identifiers names_;
  Facts facts_;
  std::string helpers_;
  std::set<std::string> helper_names_;
  std::string code_;
  int depth_ = 0;
  bool mark_origins_ = false;
  Span origin_;  ///< of the statement being emitted
  bool in_register_index_ = false;
  bool in_routine_ = false;
  std::unordered_set<const Node*> written_;    ///< storages
  std::unordered_set<const Node*> addressed_;  ///< storages
  std::unordered_set<const Node*> punned_;     ///< buffers
  std::unordered_set<const Node*> unrolled_;   ///< the variables of loops that the toolchain writes out
  std::unordered_map<const Node*, Buffer> owners_;
  std::unordered_map<const Node*, Var> addresses_;  ///< of the storages that the kernel computes the place of
};

/// The texts, separated by commas.
std::string comma_separated(const std::vector<std::string>& texts);

}  // namespace tilec
