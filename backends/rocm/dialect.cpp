#include "backends/rocm/dialect.h"

#include "backends/common/script_arguments.h"
#include "backends/rocm/ops/matrix_instructions.h"
#include "src/support/errors.h"

namespace tilec::rocm {
namespace {

/// TileLang takes the result's type first or by keyword, and makes no use of it.
ScriptCall without_result_type(ScriptCall call, size_t parameters) {
  if (call.keywords.erase("dtype") == 0 && call.positional.size() + call.keywords.size() > parameters &&
      !call.positional.empty())
    call.positional.erase(call.positional.begin());
  return call;
}

/// The registers of one operand, whose index counts vectors of a type such as "float16x4".
Expr operand_at(const NamedArguments& args, const char* data, const char* index, const char* type, int64_t count) {
  const std::string& spelling = args.text(type);
  const std::string suffix = count == 1 ? "" : fmt::format("x{}", count);
  const auto dtype =
      spelling.ends_with(suffix) ? parse_dtype(spelling.substr(0, spelling.size() - suffix.size())) : std::nullopt;
  if (!dtype)
    throw error({}, "{} is '{}', but each lane gives {} {} elements of a type that Tilec knows", type, spelling,
                args.text("shape"), count);
  return args.element_of(data, args.value(index) * count, dtype);
}

ScriptArgument multiply(const std::string& op, T::Builder& builder, const ScriptCall& call) {
  const NamedArguments args(op,
                            "shape A_layout B_layout A_dtype B_dtype C_dtype multiplicand_a a_index multiplicand_b "
                            "b_index accumulator c_index",
                            without_result_type(call, 12), builder);
  if (args.text("A_layout") != "row" || args.text("B_layout") != "row")
    throw error({}, "T.{} takes only 'row' as a layout", op);
  const MatrixInstruction* instruction = nullptr;
  try {
    instruction = &instruction_named(op, args.text("shape"));
  } catch (const Diagnostic& unknown) {
    throw error({}, "T.{} {}", op, unknown.message());
  }
  return {builder.apply(
      op, {args.value("shape"), operand_at(args, "multiplicand_a", "a_index", "A_dtype", instruction->operand_count()),
           operand_at(args, "multiplicand_b", "b_index", "B_dtype", instruction->operand_count()),
           operand_at(args, "accumulator", "c_index", "C_dtype", instruction->accumulator_count())})};
}

ScriptArgument store(const std::string& op, T::Builder& builder, const ScriptCall& call) {
  const NamedArguments args(op, "m n dst_ptr src_ptr src_offset dst_stride", without_result_type(call, 6), builder);
  if (constant_of(args.value("m")) != 16 || constant_of(args.value("n")) != 16)
    throw error({}, "T.{} stores 16 x 16 elements", op);
  return {builder.apply(
      op, {args.place("dst_ptr"), args.element_of("src_ptr", args.value("src_offset")), args.value("dst_stride")})};
}

}  // namespace

void register_dialect() {
  for (const std::string unit : {"mfma", "rdna_wmma"}) {
    const std::string op = "tvm_" + unit;
    register_script_name("rocm", op, std::bind_front(multiply, op));
    register_script_name("rocm", op + "_store", std::bind_front(store, op + "_store"));
    register_script_alias("rocm", unit, op);
    register_script_alias("rocm", unit + "_store", op + "_store");
  }
  register_emitter_names();
}

}  // namespace tilec::rocm
