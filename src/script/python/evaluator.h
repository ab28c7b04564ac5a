#pragma once

#include <exception>
#include <functional>
#include <map>
#include <span>

#include "src/script/python/value.h"
#include "src/support/errors.h"
#include "tilec/script/load.h"

namespace tilec::script {

inline constexpr int64_t kMostSteps = 3'000'000;
inline constexpr int kMostDepth = 1000;
inline constexpr int64_t kMostExprNodes = 100'000;
inline constexpr int64_t kMostExprDepth = 2000;
inline constexpr size_t kMostFileBytes = size_t{8} << 20;

/// Ends evaluation past a limit. It is not a Diagnostic, so that the file's own `try` cannot catch it.
struct LimitExceeded {
  Diagnostic reason;
};

/// A Python exception whose class is known.
struct Raised : Diagnostic {
  Raised(Diagnostic diagnostic, Value raised) : Diagnostic(std::move(diagnostic)), exception(raised) {}
  Value exception;
};

/// Sets a variable while it lives.
template <class Type>
class Override {
 public:
  Override(Type& variable, Type value) : variable_(variable), saved_(std::exchange(variable, value)) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = saved_; }

 private:
  Type& variable_;
  Type saved_;
};

struct Binding {
  Value value;
  /// Set where a compile-time value replaced another inside a run-time block.
  int replaced_in_block = 0;
  Span replaced_at;
};

struct ScriptModule;
struct Trace;

/// The names of one call, class body, comprehension or module-level statement.
struct Frame final : Thing {
  std::string type_name() const override { return "frame"; }

  ScriptModule* module = nullptr;
  const ast::Tree* text = nullptr;  ///< that its code is from, if that is not the module's
  Frame* parent = nullptr;
  const Function* function = nullptr;
  std::map<std::string, Binding, std::less<>> names;
  std::map<std::string, Frame*, std::less<>> outer_names;  ///< declared `nonlocal`, or `global` if null
  bool is_top_level = false;
  bool has_finished = false;  ///< of a top-level statement, whose names are then found through the module
  bool is_traced = false;
  Class* defined_class = nullptr;
  int first_block = 0;
  int open_tries = 0;
  Span call_site;
  std::string callee;
  std::string result_name;  ///< what the user's call of this function will be bound to, if anything
  Value result;
  Sequence* yielded = nullptr;
};

using StatementIndex = std::map<std::string, std::vector<size_t>, std::less<>>;

/// A file whose top-level statements run only when a name that they bind is needed.
struct ScriptModule final : Thing {
  std::string type_name() const override { return "module"; }

  std::unique_ptr<ast::Tree> tree;
  std::string name;
  std::string folder;  ///< that holds the file
  bool is_package = false;
  bool is_library = false;      ///< a part of the language, whose code counts as standing at the user's call
  StatementIndex binders;       ///< the statements that may bind a name; star imports are under "*"
  StatementIndex changers;      ///< those that may change what it refers to
  std::vector<Frame*> results;  ///< of each statement that has started
  size_t position = 0;          ///< statements from here on count as not yet run
  NamedValues assigned;         ///< through `global`
};

struct Invocation {
  Values positional;
  NamedValues keywords;
  /// The name that the result will be bound to, if any.
  std::string target;
};

/// The arguments of a Native, matched to its signature. One that was left out is None.
class Arguments {
 public:
  Arguments(Evaluator& evaluator, const Builtin& function, const Invocation& call);

  Value operator[](std::string_view name) const;
  bool has(std::string_view name) const { return !(*this)[name].is_none(); }
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {}) const;
  bool flag(std::string_view name, bool otherwise = false) const;
  std::string text(std::string_view name, std::optional<std::string_view> otherwise = {}) const;
  DType dtype(std::string_view name, std::optional<DType> otherwise = {}) const;
  Expr expr(std::string_view name) const;
  Expr expr_or(std::string_view name, const Expr& otherwise) const { return has(name) ? expr(name) : otherwise; }
  T::Tile tile(std::string_view name) const;
  Buffer buffer(std::string_view name) const;
  std::string target_or(std::string_view otherwise) const { return target_.empty() ? std::string(otherwise) : target_; }
  /// The function's name without its module.
  std::string_view short_name() const { return std::string_view(callee).substr(callee.rfind('.') + 1); }
  Diagnostic wrong(std::string_view name, std::string_view wanted) const;

  const std::string& callee;
  Values rest;
  NamedValues extra;

 private:
  Evaluator& evaluator_;
  const std::string& target_;
  std::vector<std::pair<std::string_view, std::optional<Value>>> named_;
};
using Args = const Arguments&;

enum class Flow : uint8_t { Next, Break, Continue, Return };

/// Runs the Python of one load. Its parts are in the files of this folder; traced statements are in ../kernel.
class Evaluator {
 public:
  explicit Evaluator(const LoadOptions& load_options) : options(load_options) {}

  // Places, messages and limits.
  Span here() const { return span_of(place); }
  Span span_of(ast::Place where) const;
  template <class... Parts>
  Diagnostic fail(fmt::format_string<Parts...> format, Parts&&... parts) const {
    return {here(), fmt::format(format, std::forward<Parts>(parts)...)};
  }
  /// An exception of a built-in class, to throw.
  Raised raised(std::string_view type, std::string message);
  /// Says that `value` is not what is `wanted`, or why it is unknown.
  Diagnostic wrong_type(const Value& value, std::string_view wanted) const;
  void warn(const Span& span, std::string_view message);
  void charge(int64_t steps);
  /// Counts one step, and one level of recursion while the result lives.
  [[nodiscard]] Override<int> deeper();

  /// Makes a frame current while it lives.
  struct Entered {
    Entered(Evaluator& evaluator, Frame* entered)
        : frame(evaluator.frame, entered), place(evaluator.place, evaluator.place) {}
    Override<Frame*> frame;
    Override<ast::Place> place;
  };

  // Making values.
  template <class Kind>
  Kind* make() {
    charge(1 + sizeof(Kind) / 64);
    return static_cast<Kind*>(things_.emplace_back(std::make_unique<Kind>()).get());
  }
  Value text(std::string content);
  Value tuple(Values items);
  Value list(Values items);
  Value unknown(Diagnostic reason);
  Value library(const std::string& path);
  Value builtin(const Native& native, const std::string& name);
  Value bound(const Value& callee, Values positional, NamedValues keywords = {});
  Value record(const std::string& type, NamedValues members);
  /// None for null.
  Value device(const Expr& expr);
  /// As `device`, but a signed integer constant becomes a Python int.
  Value size(const Expr& expr);
  Value tile(const T::Tile& tile);
  Frame* child_frame(Frame* parent);

  // Conversions. Each throws if the value is of the wrong kind.
  bool truth(const Value& value);
  int64_t to_int(const Value& value);
  double to_real(const Value& value);
  std::string to_text(const Value& value);
  DType to_dtype(const Value& value);
  Expr to_expr(const Value& value);
  /// Of a sequence, or of one scalar.
  Exprs to_exprs(const Value& value);
  Values items(const Value& value);
  std::string str(const Value& value);
  std::string repr(const Value& value);
  std::string format(const Value& value, std::string_view spec);

  // Operators.
  Value binary(ast::Operator op, const Value& a, const Value& b);
  Value unary(ast::Operator op, const Value& a);
  Value compare(ast::Operator op, const Value& a, const Value& b);
  bool equal(const Value& left, const Value& right);
  bool less(const Value& left, const Value& right);
  Value* find(Table& table, const Value& key);
  void insert(Table& table, const Value& key, const Value& value);
  void erase(Table& table, const Value& key);
  Value subscript(const Value& base, const Value& index);
  void set_subscript(const Value& base, const Value& index, const Value& value);
  std::optional<Value> find_attribute(const Value& base, const std::string& name);
  Value attribute(const Value& base, const std::string& name);
  void set_attribute(const Value& base, const std::string& name, const Value& value);
  bool is_instance(const Value& value, const Value& type);

  // Expressions, statements and calls.
  Value eval(const ast::Expr& expr, const std::string& target = {});
  /// An Unknown if it fails.
  Value eval_or_unknown(const ast::Expr& expr);
  /// Evaluates an expression given as text, in the present frame. An Unknown if it fails.
  Value eval_text(const std::string& source, const std::string& label);
  Flow exec(const ast::Block& block);
  Flow exec(const ast::Stmt& stmt);
  void assign(const ast::Expr& target, const Value& value);
  /// Binds a name as plain Python does.
  void bind(const std::string& name, const Value& value);
  Binding* own_binding(const std::string& name);
  Value invoke(const Value& callee, Invocation call);
  Value call(const Value& callee, Values positional = {}) { return invoke(callee, {std::move(positional)}); }
  Value call_method(const Value& base, const std::string& name, Values positional = {}) {
    return call(attribute(base, name), std::move(positional));
  }
  Frame* function_frame(const Function& function);
  Value make_function(const ast::Function& code);
  Value decorate(const ast::Stmt& definition, Value value);
  Value make_class(const ast::Stmt& stmt);

  // Modules.
  ScriptModule* open_module(std::unique_ptr<ast::Tree> tree, std::string name);
  ScriptModule& library_module(const std::string& name, const std::string& source);
  Frame* module_frame(ScriptModule& module);
  std::optional<Value> global(ScriptModule& module, const std::string& name);
  std::optional<Value> module_attribute(ScriptModule& module, const std::string& name);
  void run_import(const ast::Stmt& stmt);
  Value lookup(const std::string& name);

  /// The builder of the kernel being traced, given the current place.
  T::Builder& builder();

  const LoadOptions& options;
  Frame* frame = nullptr;
  ast::Place place;
  Trace* trace = nullptr;
  /// The value that the user gave for a name, if any.
  std::function<std::optional<Value>(const std::string&)> defined;
  std::vector<std::string> files_read;
  std::vector<std::string> warnings;
  /// The exception that an `except` block is handling.
  std::exception_ptr handled;

 private:
  /// Of an expression written out, with shared parts counted each time.
  struct Measure {
    int64_t nodes = 1;
    int64_t depth = 1;
  };

  Measure measure(const Object& expr);
  Value import_module(const std::string& name, int level);
  std::optional<Value> module_at(const std::string& stem, const std::string& name);
  void run_statement(ScriptModule& module, size_t index);
  std::optional<Value> star_import(ScriptModule& module, size_t index, const std::string& name);

  std::vector<std::unique_ptr<Thing>> things_;
  std::map<std::string, Value, std::less<>> interned_;
  std::map<std::string, ScriptModule*> modules_;
  std::vector<std::string> search_path_;
  std::unordered_map<const Node*, Measure> measures_;  ///< of what Device values keep alive
  int64_t steps_ = 0;
  int depth_ = 0;
};

/// "; did you mean 'x'?" for the candidate nearest to `name`, or nothing if none is near.
std::string near_miss(std::string_view name, const std::vector<std::string>& candidates);
std::string join(const std::vector<std::string>& items, std::string_view separator = ", ");
/// The last name of `a.b.c` or of `a.b.c(...)`.
std::string_view last_name(const ast::Expr& expr);
/// Calls `visit` on the statements of a block and of the blocks in it. It returns whether to go into a statement.
void walk_statements(const ast::Block& block, FunctionRef<bool(const ast::Stmt&)> visit);
/// The expression of a device value that is not a constant, or null.
Expr run_time_expr(const Value& value);
/// A constant of the kernel or a member of an IntEnum as the number it is, and any other value as it is.
Value as_number(Evaluator& evaluator, const Value& value);
Value round_to_int(Evaluator& evaluator, double value);

// The tables of the library.
const Native* find_native(std::span<const Native> table, std::string_view name);
std::optional<Value> builtin_name(Evaluator& evaluator, const std::string& name);
std::optional<Value> method_of(Evaluator& evaluator, const Value& base, const std::string& name);
bool is_library_root(std::string_view name);
/// Nothing if Tilec does not know the name.
std::optional<Value> library_attribute(Evaluator& evaluator, const std::string& path, const std::string& name);
std::optional<Value> machine_attribute(Evaluator& evaluator, const std::string& full_name);

}  // namespace tilec::script
