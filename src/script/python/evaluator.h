#pragma once

#include <exception>
#include <functional>
#include <map>
#include <span>

#include "src/script/python/value.h"
#include "src/script/syntax/scopes.h"
#include "src/support/errors.h"
#include "tilec/script/load.h"

// The evaluator gives the value that CPython would give, or none. What goes wrong is one of three things:
//
// - Raised: CPython raises this exception too, so the file's `except` may catch it.
// - Any other Diagnostic: Tilec cannot tell what CPython does. Outside a kernel and a `try`, the statement is skipped,
//   and whatever it could have changed is poisoned (see unseen.h).
// - LimitExceeded, which ends a whole top-level statement.

namespace tilec::script {

/// For each top-level statement, and for making the kernel.
inline constexpr int64_t kMostSteps = 3'000'000;
/// Added for each byte that is read, so that a long file has the steps to run each of its lines.
inline constexpr int64_t kStepsPerByte = 2;
inline constexpr int kMostDepth = 1000;
inline constexpr int64_t kMostExprNodes = 100'000;
inline constexpr int64_t kMostExprDepth = 2000;
inline constexpr size_t kMostFileBytes = size_t{8} << 20;

struct LimitExceeded {
  Diagnostic reason;
};

struct Raised : Diagnostic {
  Raised(Diagnostic diagnostic, Value raised) : Diagnostic(std::move(diagnostic)), exception(raised) {}
  Value exception;
};

/// An `assert` could not be evaluated, so nothing after it is known to run.
struct Unchecked : Diagnostic {
  explicit Unchecked(Diagnostic diagnostic) : Diagnostic(std::move(diagnostic)) {}
};

/// Sets a variable while it lives.
template <class Type>
class Override {
 public:
  Override(Type& variable, Type value) : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = std::move(saved_); }

 private:
  Type& variable_;
  Type saved_;
};

struct Binding {
  std::optional<Value> value;
  /// As in a Thing.
  uint32_t made_at = 0;
  uint32_t read_at = 0;
  bool is_watched = false;
};

struct ScriptModule;
struct Trace;
class Unseen;

/// The names of one module, call, class body or comprehension.
struct Frame final : Thing {
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  std::string type_name() const override { return "frame"; }
  Binding* find(std::string_view name);
  Binding& entry(std::string_view name);

  ScriptModule* module = nullptr;
  const ast::Tree* text = nullptr;  ///< that its code is from, if that is not the module's
  Frame* parent = nullptr;          ///< null for a module's
  const Function* function = nullptr;
  Class* defined_class = nullptr;
  std::unordered_map<std::string, Binding, NameHash, std::equal_to<>> names;
  bool is_traced = false;
  Span call_site;
  std::string callee;
  std::string result_name;  ///< what the user's call of this function will be bound to, if anything
  Value result;
};

struct ScriptModule final : Thing {
  std::string type_name() const override { return "module"; }

  std::shared_ptr<const ast::Tree> tree;
  std::string name;
  std::string folder;  ///< that holds the file
  Frame* frame = nullptr;
  bool is_package = false;
  bool is_library = false;  ///< a part of the language, whose code counts as standing at the user's call
  bool is_running = false;
  /// Modules of the library, and Unknowns, that may have given it further names.
  Values star_sources;
  /// Of a function of the host's: gives a tuple of what a free name stands for, or an empty one.
  Value host_names;
  /// An Unknown if importing it may fail, as when it imports a module that Tilec cannot see.
  Value doubt;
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
  /// Whether it was given, even as None.
  bool is_given(std::string_view name) const;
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

/// The Python that the evaluator runs inside, if any. See ../host.
class Host {
 public:
  virtual ~Host() = default;
  virtual Value ask(std::string_view function, const Values& arguments) = 0;
  /// With the host's lists, dicts, numbers and dtypes turned into the evaluator's, at any depth.
  virtual Value plain(const Value& value) = 0;
};

/// Runs the Python of one load. Its parts are in the files of this folder; traced statements are in ../kernel.
class Evaluator {
 public:
  explicit Evaluator(const LoadOptions& load_options);
  ~Evaluator();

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
  void charge(int64_t steps) {
    if (steps > steps_left_) exceed_steps();
    steps_left_ -= steps;
  }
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
    charge(1 + sizeof(Kind) / 128);
    auto* made = static_cast<Kind*>(heap->add(std::make_unique<Kind>()));
    made->kind = &typeid(Kind);
    made->made_at = clock;
    return made;
  }
  template <class Kind>
  Kind* copy_of(const Kind& original) {
    return &(*make<Kind>() = original);
  }
  Value text(std::string_view content);
  Value tuple(Values items);
  Value list(Values items);
  Value unknown(Diagnostic reason);
  Value library(const std::string& path);
  Value builtin(const Native& native, const std::string& name);
  /// What `make` gave the first time that the key was asked for.
  Value interned(const std::string& key, FunctionRef<Value()> make);
  Value bound(const Value& callee, Values positional, NamedValues keywords = {});
  Class* new_class(std::string_view name, Class::Family family = Class::Family::Plain);
  Value record(const std::string& type, NamedValues members);
  Value iterator(Values sources, Iterator::Advance advance);
  /// None for null.
  Value device(const Expr& expr);
  /// As `device`, but a signed integer constant becomes a Python int.
  Value size(const Expr& expr);
  /// A list of those.
  Value sizes(const Exprs& exprs);
  Value tile(const T::Tile& tile);
  Frame* child_frame(Frame* parent);

  // Conversions. Each throws if the value is of the wrong kind.
  /// The thing, which a method was bound to or which was a `Kind` when it was last looked at.
  template <class Kind>
  Kind& require(const Value& value, std::string_view wanted) const {
    if (!value.is<Kind>()) throw wrong_type(value, wanted);
    return *value.as<Kind>();
  }
  /// For a value that is only read: see Host::plain.
  Value plain(const Value& value) { return host != nullptr ? host->plain(value) : value; }
  bool truth(const Value& value);
  int64_t to_int(const Value& value);
  double to_real(const Value& value);
  std::string to_text(const Value& value);
  /// For work on single characters, which is known only for ASCII.
  std::string to_ascii(const Value& value);
  /// Of a scalar; the next takes that of a vector too.
  DType to_dtype(const Value& value);
  DType to_element_type(const Value& value);
  /// A Python float becomes a `literal_type`.
  Expr to_expr(const Value& value);
  /// As `to_expr`, for a value that is about to be converted to `dtype`.
  Expr to_expr_for(DType element, const Value& value);
  /// Of a sequence, or of one scalar.
  Exprs to_exprs(const Value& value);
  std::string str(const Value& value);
  std::string repr(const Value& value);
  std::string format(const Value& value, std::string_view spec);

  // Iteration.
  Value iterate(const Value& value);
  std::optional<Value> next(const Value& iterator);
  /// Stops when `visit` gives false.
  void for_each_item(const Value& value, FunctionRef<bool(const Value&)> visit);
  Values items(const Value& value);
  /// As `items`, but also of a set, for a caller whose result does not depend on their order.
  Values unordered_items(const Value& value);
  int64_t length(const Value& value);

  // Operators.
  Value binary(ast::Operator op, const Value& a, const Value& b);
  /// `a op= b`, which changes `a` if it is a list, a dict or a set.
  Value augmented(ast::Operator op, const Value& a, const Value& b);
  Value unary(ast::Operator op, const Value& a);
  Value compare(ast::Operator op, const Value& a, const Value& b);
  /// `a if condition else b` at run time.
  Value select(const Expr& condition, const Value& a, const Value& b);
  /// As a container compares its items.
  bool equal(const Value& left, const Value& right);
  bool less(const Value& left, const Value& right);
  size_t hash(const Value& key);
  /// The result lasts until the table changes.
  Value* find(Table& table, const Value& key);
  void insert(Table& table, const Value& key, const Value& value);
  void erase(Table& table, const Value& key);
  Value subscript(const Value& base, const Value& index);
  void set_subscript(const Value& base, const Value& index, const Value& value);
  /// Nothing only if Python surely finds none.
  std::optional<Value> find_attribute(const Value& base, std::string_view name);
  Value attribute(const Value& base, std::string_view name);
  void set_attribute(const Value& base, std::string_view name, const Value& value);
  /// A method such as `__len__` of an object's class, bound to the object.
  std::optional<Value> special_method(const Value& object, std::string_view name);
  bool is_instance(const Value& value, const Value& type);
  /// To be called before a list, a table or an object changes.
  void changing(Thing& thing);

  // Names.
  Value lookup(std::string_view name);
  /// Binds a name as plain Python does. With no value it deletes the name.
  void bind(std::string_view name, const std::optional<Value>& value);
  /// The binding that an assignment here would replace, or null.
  const Value* own_value(std::string_view name);
  /// The frames that hold `name` for code that reads it, and that binds it, in `from`.
  static Frame* frame_to_read(Frame* from, std::string_view name);
  static Frame* frame_to_bind(Frame* from, std::string_view name);
  void store(Frame& owner, std::string_view name, const std::optional<Value>& value);
  /// What a name means that the module does not bind.
  std::optional<Value> unbound_name(const ScriptModule& module, std::string_view name);

  // Expressions, statements and calls.
  Value eval(const ast::Expr& expr, std::string_view target = {});
  /// As `eval`, for a value of which only the truth is used.
  Value eval_condition(const ast::Expr& expr);
  /// As `eval`, but where code may be skipped, an expression that cannot be evaluated gives an Unknown.
  Value eval_or_skip(const ast::Expr& expr, std::string_view target = {});
  /// An Unknown if it fails in any way. For annotations, which are taken to change nothing.
  Value eval_or_unknown(const ast::Expr& expr);
  /// Evaluates an expression given as text, in the present frame. An Unknown if it fails.
  Value eval_text(const std::string& source, const std::string& label);
  Flow exec(const ast::Block& block);
  Flow exec(const ast::Stmt& stmt);
  void assign(const ast::Expr& target, const Value& value);
  Value invoke(const Value& callee, Invocation call);
  Value call(const Value& callee, Values positional = {}) { return invoke(callee, {std::move(positional)}); }
  Value call_method(const Value& base, std::string_view name, Values positional = {}) {
    return call(attribute(base, name), std::move(positional));
  }
  Value make_function(const ast::Function& code);
  Value make_class(const ast::Stmt& stmt);
  /// Runs a `def` or a `class`, with its decorators.
  void define(const ast::Stmt& definition);

  // What cannot be evaluated.
  bool may_skip() const { return trace == nullptr && open_tries == 0 && host == nullptr; }
  /// The result of an operation on an Unknown, which may run any code that Tilec has lost sight of.
  Value operate_on(const Value& unknown);
  /// The poison for what the code at the present place may have changed, had it not been for `failure`.
  Value poison_for(const Diagnostic& failure);

  // Modules.
  /// Runs the file that is being loaded. What it raises is thrown.
  void run_main(ScriptModule& module);
  ScriptModule& open_module(std::unique_ptr<ast::Tree> tree, std::string name);
  ScriptModule& library_module(const std::string& name, const std::string& source);
  /// Runs source that the library has written, which may use `names`.
  ScriptModule& generated_module(const std::string& source, const NamedValues& names);
  std::optional<Value> global(ScriptModule& module, std::string_view name);
  /// Imports a module of a package, if it has one of that name.
  std::optional<Value> module_inside(ScriptModule& package, std::string_view name);
  void run_import(const ast::Stmt& stmt);
  /// What an import would give without running a module, or an Unknown.
  Value loaded_module(std::string_view name, int level);
  const std::map<std::string, ScriptModule*>& modules() const { return modules_; }
  /// `sys.path`.
  Value search_path() const { return search_path_; }
  std::string read(const std::string& path);

  /// The target, if one is given, for an answer that makes the program differ.
  const std::optional<Target>& target() {
    has_asked_about_target = true;
    return options.target;
  }
  /// "-D name=...", or the same in the host's terms.
  std::string way_to_give(std::string_view name) const;
  /// The builder of the kernel being traced, given the current place.
  T::Builder& builder();

  const LoadOptions& options;
  const std::shared_ptr<Heap> heap = std::make_shared<Heap>();
  const std::unique_ptr<Unseen> unseen;
  Host* host = nullptr;
  bool has_asked_about_target = false;
  Frame* frame = nullptr;
  ast::Place place;
  Trace* trace = nullptr;
  /// Counts the run-time blocks that have been opened.
  uint32_t clock = 0;
  /// Around the present place, in any frame: the statements that would catch what a skipped one raises.
  int open_tries = 0;
  DType literal_type = DType::Float32;
  /// The results of calls in the statements that are running, which no name may hold any more.
  Values temporaries;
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

  [[noreturn]] void exceed_steps() const;
  Measure measure(const Object& expr);
  void run_module(ScriptModule& module);
  bool run_top_level(const ast::Stmt& stmt, Value& stop);
  Value first_search_path(const std::string& folder);
  bool is_file(const std::string& path) const;
  Value import_module(std::string_view name, int level, bool may_run);
  Value first_part(std::string_view name, int level, bool may_run);
  std::optional<Value> module_at(const std::string& stem, const std::string& name, bool may_run);
  Value imported_name(const Value& source, std::string_view name);
  void import_all(const Value& source);

  std::map<std::string, Value, std::less<>> interned_;
  std::shared_ptr<FileStore> files_;
  std::map<std::string, ScriptModule*> modules_;  ///< by path
  Value search_path_;
  std::unordered_map<const Node*, Measure> measures_;  ///< of what Device values keep alive
  mutable const Unknown* last_needed_ = nullptr;
  int64_t steps_each_ = kMostSteps;
  int64_t steps_left_ = kMostSteps;
  int64_t steps_of_statements_ = 0;
  int depth_ = 0;
};

/// "; did you mean 'x'?" for the candidate nearest to `name`, or nothing if none is near.
std::string near_miss(std::string_view name, const std::vector<std::string>& candidates);
std::string join(const std::vector<std::string>& items, std::string_view separator = ", ");
/// The expression of a device value that is not a constant, or null.
Expr run_time_expr(const Value& value);
/// A constant of the kernel as the number it is, and any other value as it is.
Value as_number(const Value& value);
Value round_to_int(Evaluator& evaluator, double value);
/// Whether it is None, a number, a string, a list, a tuple, a dict or a set, whose operations Tilec knows all of.
bool is_plain_data(const Value& value);
/// Whether a member of a class is unknown, and could be a method or a property.
bool may_be_method(const Value& member);
bool is_special_name(std::string_view name);
/// float64 if one of the values is of that type, or names it.
DType literal_type_among(std::span<const Value> values);

// Statements and expressions that have a file of their own.
Flow run_try(Evaluator& ev, const ast::Stmt& stmt);
void run_assert(Evaluator& ev, const ast::Stmt& stmt);
[[noreturn]] void run_raise(Evaluator& ev, const ast::Stmt& stmt);
Flow run_match(Evaluator& ev, const ast::Stmt& stmt);
bool holds_assert(const ast::Stmt& stmt);
/// The items of a comprehension, as an iterator. Those of a dict's are pairs.
Value comprehension(Evaluator& ev, const ast::Expr& expr);
/// The iterator of a call of a generator function, whose arguments are in `callee`.
Value generator(Evaluator& ev, Frame* callee);
Value instantiate(Evaluator& ev, Class& type, Invocation call);
/// `str` or `repr` for a message. It calls none of the file's methods, and does not fail.
std::string shown(Evaluator& ev, const Value& value, bool is_quoted = false);
/// Calls the methods that `str(value)` would, for what they change.
void run_text_methods(Evaluator& ev, const Value& value);
std::string percent_format(Evaluator& ev, std::string_view pattern, const Value& given);
/// Runs `str.format`.
Value format_fields(Evaluator& ev, Args args);

/// The result of a call that the host must make, because of its callee or its arguments.
std::optional<Value> call_in_host(Evaluator& ev, const Value& callee, Invocation& call);

// The tables of the library.
const Native* find_native(std::span<const Native> table, std::string_view name);
std::optional<Value> builtin_name(Evaluator& evaluator, std::string_view name);
/// The built-in functions that take or give iterators.
std::span<const Native> iteration_builtins();
/// Null if no built-in exception has that name.
Class* exception_class(Evaluator& evaluator, std::string_view name);
const Native* find_method(std::string_view type, std::string_view name);
std::optional<Value> method_of(Evaluator& evaluator, const Value& base, std::string_view name);
bool is_library_root(std::string_view name);
/// Whether the module of the library can be imported wherever TileLang can.
bool is_surely_installed(std::string_view path);
/// Nothing if Tilec does not know the name.
std::optional<Value> library_attribute(Evaluator& evaluator, Library& library, std::string_view name);
/// Whether its functions leave the plain data that they are given as it is.
bool only_reads(const Library& library);
/// The Unknown for a name that it does not know.
Value unknown_attribute(Evaluator& evaluator, const Library& library, std::string_view name);
std::optional<Value> record_attribute(Evaluator& evaluator, const std::string& full_name);
std::optional<Value> standard_attribute(Evaluator& evaluator, const std::string& full_name);
std::optional<Value> machine_attribute(Evaluator& evaluator, const std::string& full_name);

}  // namespace tilec::script
