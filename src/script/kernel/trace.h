#pragma once

#include <set>

#include "src/script/python/evaluator.h"
#include "tilec/ir/rewrite.h"

// What makes traced code differ from plain Python, and the names of the language.

namespace tilec::script {

/// `T.Tensor(shape, dtype)` as an annotation.
struct TensorType final : Thing {
  std::string type_name() const override { return "T.Tensor"; }
  Exprs shape;
  Exprs strides;
  DType dtype = DType::Float32;
};

/// What `for` or `with` takes in traced code. `run` opens the block and calls the body with the value to bind.
struct Construct final : Thing {
  using Body = FunctionRef<void(const Value&)>;
  using Run = std::function<void(const T::Names& names, Body body)>;
  std::string type_name() const override { return name; }
  std::string name;
  bool is_loop = false;
  bool is_branch = false;
  Run run;
};

/// A layout of a fragment, or of memory.
struct LayoutValue final : Thing {
  std::string type_name() const override { return fragment ? "T.Fragment" : "T.Layout"; }
  std::optional<FragmentLayout> fragment;
  Vars indices;
  Exprs stored_at;  ///< empty for a layout that has only a name
  bool is_row_major = false;
  /// Of one of the hardware's swizzles: the least and the most bytes that its rows may have. It takes the widest.
  int64_t least_swizzle = 0;
  int64_t most_swizzle = 0;
};

/// A parameter whose annotation in the body has not been reached yet.
struct Untyped final : Thing {
  std::string type_name() const override { return "parameter without a type"; }
  std::string name;
  bool is_pointer = false;  ///< T.make_tensor gives it its type
};

enum class BlockKind : uint8_t { Branch, Loop };

/// An open block that the kernel may run any number of times, with the older names and objects that it has changed.
struct RunTimeBlock {
  struct Rebinding {
    Frame* owner = nullptr;
    std::string name;
    Span place;
    std::string advice;
    /// Set if the other arm of the branch reads the old value in a loop. The name must then serve this arm alone.
    std::optional<Diagnostic> unless_read;
  };
  BlockKind kind = BlockKind::Branch;
  uint32_t opened_at = 0;
  std::vector<Rebinding> rebound;
  std::vector<std::pair<Thing*, Span>> changed;
  /// The bindings that were read in it, with the time of their last reading before it.
  std::map<const Binding*, uint32_t> read;
  /// Of an `else`: `read` of the arm before it.
  std::map<const Binding*, uint32_t> read_in_other_arm;
};

/// The state of building one function.
struct Trace {
  explicit Trace(int64_t warp_size) : builder(warp_size) {}

  T::Builder builder;
  std::map<std::string, Var> params;
  std::vector<Buffer> outputs;
  /// The tensors that were declared with a 4-bit type, by name. The finished function has only their bytes.
  std::map<std::string, DType> packed;
  /// The parameters of 4-bit types whose inputs hold their bytes as int8.
  std::set<std::string> signed_bytes;
  /// The shared and local buffers that were given a layout other than row-major, with that layout if it is known.
  std::vector<std::pair<Buffer, const LayoutValue*>> rearranged;
  /// The views that keep the logical order of their source's elements, whatever its layout.
  std::set<const Node*> logical_views;
  /// The views whose rows have the bytes of their source's rows. A hardware swizzle keeps their logical order too.
  std::set<const Node*> views_of_whole_rows;
  Attrs pass_configs;

  std::vector<std::string> compile_flags;
  /// The compile-time arguments, and the values of `T.const` that inputs have given so far.
  NamedValues* given = nullptr;
  /// Stand-ins for the values of `T.const` that the inputs' shapes must still give.
  Vars unknown_constants;
  /// Within `with T.If`: the arms that `T.Then` and `T.Else` have built.
  std::vector<If> explicit_branches;
  std::vector<RunTimeBlock> blocks;
  /// How many of `blocks` are outside the innermost loop over a Python iterable.
  std::optional<size_t> outside_written_out_loop;
  /// Regions that have been bound to a name. Their elements may have changed since.
  std::set<const Thing*> named_regions;
};

/// Builds a prim_func or an eager kernel, or gives an Unknown. `given` holds the compile-time arguments.
Value trace_function(Evaluator& ev, Function& function, NamedValues given);
/// Evaluates the tensor types among the annotations where the function is defined, as Python does.
void keep_annotations(Evaluator& ev, Function& function);
/// Whether the function is itself a kernel, as opposed to a factory of one.
bool is_eager(const ast::Function& code);
/// Applies the `out_idx`, `pass_configs` and `compile_flags` of `tilelang.jit` or `tilelang.compile`.
Value with_jit_options(Evaluator& ev, const Value& kernel, const NamedValues& options);
void add_pass_configs(Evaluator& ev, Attrs& configs, const Value& table);
std::vector<std::string> compile_flags_of(Evaluator& ev, const Value& flags);
/// Makes a run-time parameter of the type that `annotation` gives.
void type_parameter(Evaluator& ev, const std::string& name, const Value& annotation);
/// Adds a tensor to the parameters.
Value declare_tensor(Evaluator& ev, const std::string& name, const TensorType& type);
Value constant_size(Evaluator& ev, const std::string& name, DType dtype);

// Traced statements and expressions.
/// False if the loop is over a Python iterable, and so is the caller's to write out.
bool trace_for(Evaluator& ev, const ast::Stmt& stmt, Value source);
void trace_jump(Evaluator& ev, JumpKind kind);
void trace_while(Evaluator& ev, const ast::Stmt& stmt);
Flow trace_with(Evaluator& ev, const Value& context, const ast::Expr* target, FunctionRef<Flow()> body);
void trace_assignment(Evaluator& ev, const std::string& name, const Value& value);
/// A value that later stores cannot change.
Value snapshot(Evaluator& ev, const std::string& name, const Value& value);
Value macro_argument(Evaluator& ev, const ast::Parameter& param, const Value& value);
/// Evaluates an operand that the kernel may skip, and so must emit nothing but, if allowed, bindings.
Value eval_conditionally(Evaluator& ev, FunctionRef<Value()> operand, ast::Place place, bool allow_bindings = false);
Value index_tile(Evaluator& ev, const Value& base, const Value& index);
/// The value in an element, which remembers its place.
Value element_value(Evaluator& ev, const T::Tile& place);
std::optional<Value> kernel_attribute(Evaluator& ev, const Value& base, std::string_view name);

// Compile-time names and objects under run-time control.
/// Evaluates the body of a run-time block, which may not return.
void trace_block(Evaluator& ev, BlockKind kind, FunctionRef<Flow()> body);
void trace_branch(Evaluator& ev, const Expr& condition, FunctionRef<Flow()> then_case, FunctionRef<Flow()> else_case);
/// To be called before `read_at` of the binding changes.
void note_reading_in_kernel(Evaluator& ev, const Binding& binding);
/// False if the name has that value already. Like the next, it refuses what would carry a value round a loop.
bool note_rebinding_in_kernel(Evaluator& ev, Frame& owner, std::string_view name, const std::optional<Value>& value);
void note_change_in_kernel(Evaluator& ev, Thing& thing);
Value read_in_kernel(Evaluator& ev, std::string_view name, const Value& value);

// The dialects.
/// The dialect of a module such as "tilelang.rocm.language", or nothing.
std::optional<std::string> dialect_of(std::string_view path);
std::optional<Value> dialect_attribute(Evaluator& ev, const std::string& dialect, const std::string& name);
/// Throws a misuse of the language, which a running Python sees under the class that TileLang raises for it.
[[noreturn]] void throw_as(Evaluator& ev, std::string_view type, const Diagnostic& misuse);
Diagnostic missing_name(Evaluator& ev, const std::string& dialect, const std::string& name);
std::span<const Native> declaration_names();
std::span<const Native> control_names();
std::span<const Native> tile_names();
std::span<const Native> scalar_names();
/// A name that only steers TileLang's own passes.
Value hint(Evaluator& ev, Args args);
/// The globals of a script library.
std::span<const Native> library_names();
T::GemmOptions gemm_options_of(Evaluator& ev, Args args);
/// `Layout`, `Fragment`, `annotate_layout`, and the functions of `tilelang.layout`.
std::span<const Native> layout_names();
/// The hardware's swizzle that a layout of the buffer stands for, if there is one.
std::optional<SharedLayout> as_swizzle(const Buffer& buffer, const LayoutValue* given);
/// Applies the layouts of shared and local buffers. One that cannot be followed is refused if the kernel could tell.
void follow_memory_layouts(Trace& trace);
std::optional<FragmentLayout> loop_layout_of(Args args);
Value construct(Evaluator& ev, Args args, bool is_loop, Construct::Run run);
/// An argument of an op: text for a string or a dtype, an Address for a place that `use` needs, else a scalar.
Expr op_argument(Evaluator& ev, const Value& value, ArgUse use);

}  // namespace tilec::script
