#include "tilec/ir/printer.h"

#include "src/ir/print_expr.h"
#include "src/ir/text_format.h"
#include "src/support/errors.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

using namespace text_format;
using Texts = std::vector<std::string>;

constexpr size_t kLineWidth = 120;
constexpr size_t kIndent = 4;
constexpr int kMostWraps = 4;

/// The positions of an opening bracket, of the commas directly inside it and of its closing bracket, for the longest
/// pair of brackets that holds a comma. Empty if there is none.
std::vector<size_t> longest_argument_list(std::string_view text) {
  std::vector<std::vector<size_t>> open;
  std::vector<size_t> longest;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
    } else if (c == '(' || c == '[' || c == '{') {
      open.push_back({at});
    } else if (c == ',' && !open.empty() && text.substr(at).starts_with(", ")) {
      open.back().push_back(at);
    } else if ((c == ')' || c == ']' || c == '}') && !open.empty()) {
      open.back().push_back(at);
      const bool is_longer = longest.empty() || at - open.back().front() > longest.back() - longest.front();
      if (open.back().size() > 2 && is_longer) longest = open.back();
      open.pop_back();
    }
  }
  return longest;
}

void wrap(std::string_view text, size_t indent, int wraps, Texts& out) {
  const bool fits = indent + text.size() <= kLineWidth || wraps == kMostWraps;
  const std::vector<size_t> cuts = fits ? std::vector<size_t>() : longest_argument_list(text);
  if (cuts.empty() || cuts.back() - cuts.front() < kLineWidth / 4) {
    out.push_back(std::string(indent, ' ') + std::string(text));
    return;
  }
  wrap(text.substr(0, cuts.front() + 1), indent, kMostWraps, out);
  const size_t inner = indent + kIndent;
  const bool fit_together = inner + cuts.back() - cuts.front() - 1 <= kLineWidth;
  for (size_t i = fit_together ? cuts.size() - 1 : 1, from = cuts.front() + 1; i < cuts.size(); from = cuts[i++] + 2) {
    wrap(text.substr(from, cuts[i] - from + (i + 1 < cuts.size() ? 1 : 0)), inner, wraps + 1, out);
  }
  wrap(text.substr(cuts.back()), indent, wraps + 1, out);
}

std::string invocation(std::string_view name, const Texts& args) {
  return fmt::format("T.{}({})", name, join_arguments(args));
}

// Keyword arguments are empty, and so left out, when they have their default.
std::string flag(std::string_view name, bool value) { return value ? fmt::format("{}=True", name) : ""; }
std::string number(std::string_view name, int64_t value) { return value != 0 ? fmt::format("{}={}", name, value) : ""; }
std::string text(std::string_view name, std::string_view value) {
  return value.empty() ? "" : fmt::format("{}={}", name, quote_string(value));
}
std::string loop_layout(const std::optional<FragmentLayout>& layout) {
  return layout ? "loop_layout=" + print_layout(*layout) : "";
}
std::string memory_order(MemoryOrder order) {
  return text("memory_order", order == MemoryOrder::Relaxed ? "" : spell(kMemoryOrders, order));
}

class Printer : ExprPrinter {
 public:
  explicit Printer(const Object& marked) : ExprPrinter(marked) {}

  std::vector<ScriptLine> run(const Object& node) {
    if (const auto module = downcast<Module>(node)) {
      print_module(module);
    } else if (const auto func = downcast<PrimFunc>(node)) {
      print_function("main", func, number("version", kVersion));
    } else if (const auto stmt = downcast<Stmt>(node)) {
      print_block(stmt);
    } else if (const auto part = downcast<Region>(node)) {
      lines_.push_back({region(part), node, node.span()});
    } else if (const auto buffer = downcast<Buffer>(node)) {
      const std::string type = invocation("Tensor", buffer_type(buffer, Scope::Global, false));
      lines_.push_back({fmt::format("{}: {}", define(buffer), type), node, node.span()});
    } else {
      lines_.push_back({attribute(node), node, node ? node.span() : Span()});
    }
    extract_marks();
    return std::move(lines_);
  }

 private:
  void add(const Object& node, std::string line) {
    Texts pieces;
    wrap(mark(node, std::move(line)), indent_, 0, pieces);
    for (std::string& piece : pieces) lines_.push_back({std::move(piece), node, node.span() ? node.span() : span_});
  }

  void extract_marks() {
    bool is_marked = false;
    for (ScriptLine& line : lines_) {
      const size_t start = line.text.find(kMarkStart);
      if (start == std::string::npos && !is_marked) continue;
      line.mark_start = is_marked ? line.text.find_first_not_of(' ') : start;
      std::erase(line.text, kMarkStart);
      const size_t end = line.text.find(kMarkEnd);
      std::erase(line.text, kMarkEnd);
      line.mark_length = std::min(end, line.text.size()) - line.mark_start;
      is_marked = end == std::string::npos;
    }
  }

  void print_module(const Module& module) {
    add(module, fmt::format("@I.ir_module(entry={}, version={})", quote_string(module->entry), kVersion));
    add(module, "class Module:");
    indent_ += kIndent;
    if (module->functions.empty()) add(module, "pass");
    for (size_t i = 0; i < module->functions.size(); ++i) {
      if (i > 0) lines_.emplace_back();
      print_function(NameMap<PrimFunc>::name_of(module->functions[i]), module->functions[i].second, "");
    }
  }

  /// Names the parameters, and gives the other variables that their buffers mention.
  Vars define_signature(const PrimFunc& func, Texts& names) {
    for (const Var& param : func->params) {
      const Buffer buffer = buffer_of(func, param);
      names.push_back(define(buffer ? Object(buffer) : Object(param)));
      if (buffer) define_as(param, names.back() + (param.same_as(buffer->data) ? ".data" : ".handle"));
    }
    Vars sizes;
    const auto collect = [&](const VarNode& /*fields*/, const Object& var) {
      if (is_defined(var)) return;
      define(var);
      sizes.emplace_back(var.get());
    };
    for (const auto& [param, buffer] : func->buffer_map) {
      for (const Expr& size : buffer->shape) for_each<VarNode>(size, collect);
      for (const Expr& size : buffer->strides) for_each<VarNode>(size, collect);
      for_each<VarNode>(buffer->data, collect);
    }
    return sizes;
  }

  void print_function(const std::string& name, const PrimFunc& func, const std::string& version) {
    const size_t scope = open_scope();
    span_ = func.span();
    const std::string identifier = make_identifier(name);
    add(func, '@' + invocation("prim_func", {text("form", name_of(func->form)), version,
                                             identifier == name ? "" : "name=" + quote_string(name),
                                             flag("explicit_bounds", func->explicit_bounds),
                                             func->attrs.empty() ? "" : "attrs=" + attributes(func->attrs)}));
    Texts params;
    const Vars sizes = define_signature(func, params);
    for (size_t i = 0; i < params.size(); ++i) {
      const Var& param = func->params[i];
      const Buffer buffer = buffer_of(func, param);
      params[i] += ": ";
      params[i] += buffer ? invocation("Tensor", buffer_type(buffer, Scope::Global, !param.same_as(buffer->data)))
                          : fmt::format("T.{}", name_of(param.dtype()));
    }
    add(func, fmt::format("def {}({}):", identifier, join_arguments(params)));
    indent_ += kIndent;
    for (const Var& size : sizes) {
      const std::string dtype = text("dtype", size.dtype() == DType::Int32 ? "" : name_of(size.dtype()));
      add(func, fmt::format("{} = {}", expr(size), invocation("dynamic", {quote_string(size.name()), dtype})));
    }
    print_block(func->body);
    indent_ -= kIndent;
    close_scope(scope);
  }

  void print_block(const Stmt& body) {
    if (!body) return;
    if (is_empty(body)) add(body, "pass");
    for (const Stmt& stmt : statements_of(body)) print_stmt(stmt);
  }

  /// Prints a heading and the block under it, and closes the scope in which the heading's variables were defined.
  void print_nested(const Stmt& owner, std::string heading, const Stmt& body, size_t scope, std::string first = {}) {
    add(owner, std::move(heading));
    const Span outer = std::exchange(span_, lines_.back().span);
    indent_ += kIndent;
    if (!first.empty()) add(owner, std::move(first));
    print_block(body);
    indent_ -= kIndent;
    span_ = outer;
    close_scope(scope);
  }

  Texts define_all(const Vars& vars) {
    Texts names;
    for (const Var& var : vars) names.push_back(define(var));
    return names;
  }

  void print_if(Stmt stmt) {
    for (std::string_view keyword = "if";; keyword = "elif") {
      const If branch = *stmt.as<If>();
      print_nested(stmt, fmt::format("{} {}:", keyword, expr(branch.condition)), branch.then_case, open_scope());
      if (branch.else_case.as<If>() == nullptr) {
        if (branch.else_case) print_nested(stmt, "else:", branch.else_case, open_scope());
        return;
      }
      stmt = branch.else_case;
    }
  }

  void print_launch(const Stmt& stmt, const Launch& launch) {
    const size_t scope = open_scope();
    const std::string cluster = join_arguments(exprs(Exprs(launch.cluster.begin(), launch.cluster.end())));
    const std::string kernel = invocation(
        "Kernel", {join_arguments(exprs(launch.grid)), fmt::format("threads={}", launch.threads),
                   number("panel_size", launch.panel_size), flag("panels_by_column", launch.panels_by_column),
                   text("prelude", launch.prelude), cluster.empty() ? "" : fmt::format("cluster_dims=[{}]", cluster),
                   flag("cooperative", launch.cooperative), flag("overlaps_previous", launch.overlaps_previous)});
    std::string names = join_arguments(define_all(launch.block_vars));
    if (launch.block_vars.size() != 1) names = fmt::format("({})", names);
    print_nested(stmt, fmt::format("with {} as {}:", kernel, names), launch.body, scope,
                 define(launch.thread_var) + " = T.get_thread_binding()");
  }

  void print_stmt(const Stmt& stmt) {
    const size_t scope = open_scope();
    if (stmt.as<Seq>() != nullptr) return print_block(stmt);
    if (stmt.as<If>() != nullptr) return print_if(stmt);
    if (const auto* launch = stmt.as<Launch>()) return print_launch(stmt, *launch);
    if (const auto* block = stmt.as<Unordered>()) return print_nested(stmt, "with T.unordered():", block->body, scope);
    if (const auto* loop = stmt.as<While>()) {
      return print_nested(stmt, fmt::format("while {}:", expr(loop->condition)), loop->body, scope);
    }
    if (const auto* loop = stmt.as<For>()) {
      const auto [start, stop] = bounds(loop->min, loop->extent, loop->extent.dtype());
      const std::string range =
          invocation(spell(kLoops, loop->kind), {start, stop, number("num_stages", loop->num_stages)});
      return print_nested(stmt, fmt::format("for {} in {}:", define(loop->var), range), loop->body, scope);
    }
    if (const auto* loop = stmt.as<Parallel>()) {
      const std::string range = invocation(
          "Parallel",
          {join_arguments(exprs(loop->extents)), loop_layout(loop->loop_layout), text("dispatch", loop->dispatch)});
      const std::string names = loop->vars.empty() ? "()" : join_arguments(define_all(loop->vars));
      return print_nested(stmt, fmt::format("for {} in {}:", names, range), loop->body, scope);
    }
    add(stmt, is_tile_op(stmt.kind()) ? tile_op(stmt) : simple_stmt(stmt));
  }

  /// `value` is printed already, so it cannot see the name that is defined here.
  std::string definition(const Object& defined, const std::string& value) { return define(defined) + " = " + value; }

  std::string allocation(const Buffer& buffer) {
    const Scope implied = is_shared(buffer->scope) ? Scope::SharedDynamic : buffer->scope;
    const std::string value = invocation(spell(kAllocators, buffer->scope), buffer_type(buffer, implied, false));
    const std::string name = define(buffer);
    define_as(buffer->data, name + ".data");
    return name + " = " + value;
  }

  std::string simple_stmt(const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) return definition(let->var, expr(let->value));
    if (const auto* alloc = stmt.as<Alloc>()) return allocation(alloc->buffer);
    if (const auto* view = stmt.as<View>()) {
      return definition(view->buffer, invocation("decl_buffer", buffer_type(view->buffer, Scope::Global, true)));
    }
    if (const auto* store = stmt.as<Store>()) {
      const std::string place = element(store->buffer, store->indices);
      return place + " = " + expr(store->value);
    }
    if (const auto* atomic = stmt.as<Atomic>()) {
      const std::string update =
          invocation(spell(kAtomics, atomic->op),
                     {element(atomic->buffer, atomic->indices), expr(atomic->value), memory_order(atomic->order)});
      return atomic->result ? definition(atomic->result, update) : update;
    }
    if (const auto* evaluate = stmt.as<Evaluate>()) {
      const std::string value = expr(evaluate->value);
      return evaluate->value.as<Call>() != nullptr ? value : invocation("evaluate", {value});
    }
    if (const auto* jump = stmt.as<Jump>()) {
      return jump->kind == JumpKind::Break ? "break" : jump->kind == JumpKind::Continue ? "continue" : "return";
    }
    if (const auto* check = stmt.as<Assert>()) {
      return fmt::format("assert {}, {}", expr(check->condition), quote_string(check->message));
    }
    if (const auto* fact = stmt.as<Assume>()) return invocation("assume", {expr(fact->condition)});
    if (const auto* thread = stmt.as<LaunchThread>()) {
      return definition(thread->var, invocation("launch_thread", {quote_string(thread->tag), expr(thread->extent)}));
    }
    const Invoke& invoke = *stmt.as<Invoke>();
    return invocation("invoke", {quote_string(invoke.callee), join_arguments(exprs(invoke.args))});
  }

  std::string tile_op(const Stmt& stmt) {
    if (const auto* op = stmt.as<Copy>()) {
      return invocation("copy",
                        {region(op->src), region(op->dst), flag("is_async", op->async),
                         op->barrier ? "barrier=" + expr(op->barrier) : "", flag("disable_tma", op->disable_tma),
                         loop_layout(op->loop_layout), text("dispatch", op->dispatch),
                         op->multicast ? "multicast=" + expr(op->multicast) : ""});
    }
    if (const auto* op = stmt.as<Fill>()) {
      return invocation(
          "fill", {region(op->dst), expr(op->value), loop_layout(op->loop_layout), text("dispatch", op->dispatch)});
    }
    if (const auto* op = stmt.as<Gemm>()) {
      const bool keeps = constant_of(op->clear_accum) == 0 && op->clear_accum.dtype() == DType::Bool;
      return invocation("gemm",
                        {region(op->a), region(op->b), region(op->c), flag("transpose_A", op->transpose_a),
                         flag("transpose_B", op->transpose_b),
                         text("policy", op->policy == WarpPolicy::Square ? "" : spell(kWarpPolicies, op->policy)),
                         keeps ? "" : "clear_accum=" + expr(op->clear_accum), flag("is_async", op->async),
                         text("dispatch", op->dispatch), op->metadata ? "metadata=" + region(op->metadata) : ""});
    }
    if (const auto* op = stmt.as<Reduce>()) {
      return invocation(spell(kReductions, op->op), {region(op->src), region(op->dst), fmt::format("dim={}", op->dim),
                                                     flag("absolute", op->absolute), op->clear ? "" : "clear=False",
                                                     text("dispatch", op->dispatch)});
    }
    if (const auto* op = stmt.as<Scan>()) {
      return invocation(spell(kScans, op->op), {region(op->src), region(op->dst), fmt::format("dim={}", op->dim),
                                                flag("reverse", op->reverse), text("dispatch", op->dispatch)});
    }
    if (const auto* op = stmt.as<Transpose>())
      return invocation("transpose", {region(op->src), region(op->dst), text("dispatch", op->dispatch)});
    if (const auto* op = stmt.as<Im2col>()) {
      return invocation("im2col",
                        {region(op->src), region(op->dst), expr(op->row_step), expr(op->column_step), expr(op->kernel),
                         expr(op->stride), expr(op->dilation), expr(op->pad), text("dispatch", op->dispatch)});
    }
    const TileAtomic& op = *stmt.as<TileAtomic>();
    return invocation(spell(kTileAtomics, op.op), {region(op.dst), region(op.src), memory_order(op.order),
                                                   loop_layout(op.loop_layout), text("dispatch", op.dispatch)});
  }

  std::vector<ScriptLine> lines_;
  size_t indent_ = 0;
  Span span_;
};

}  // namespace

std::vector<ScriptLine> to_script_lines(const Object& node, const Object& marked) { return Printer(marked).run(node); }

std::string to_script(const Object& node) {
  std::string out;
  for (const ScriptLine& line : to_script_lines(node)) out += line.text + '\n';
  const bool has_lines = downcast<Stmt>(node) || downcast<PrimFunc>(node) || downcast<Module>(node);
  if (!has_lines) out.pop_back();
  return out;
}

}  // namespace tilec
