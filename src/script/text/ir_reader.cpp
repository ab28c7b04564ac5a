#include "src/script/text/ir_reader.h"

#include "src/ir/text_format.h"
#include "src/script/text/expr_reader.h"
#include "src/support/errors.h"
#include "tilec/ir/operators.h"

namespace tilec::script {
namespace {

using namespace text_format;
using ast::ExprKind;
using ast::StmtKind;
using Statements = std::span<const ast::Stmt* const>;

PrintedCall decorator_of(const ast::Tree& tree, const ast::Stmt& stmt) {
  return {tree, stmt.decorators.size() == 1 ? stmt.decorators[0] : nullptr};
}

bool is_import(const ast::Stmt* stmt) { return stmt->kind == StmtKind::Import || stmt->kind == StmtKind::From; }

class Reader : ExprReader {
 public:
  explicit Reader(const ast::Tree& tree) : ExprReader(tree) {}

  Module run() {
    for (const ast::Stmt* stmt : tree_.body) {
      if (is_import(stmt)) continue;
      const PrintedCall decorator = decorator_of(tree_, *stmt);
      const int64_t version = integer(decorator.keyword("version"), kVersion);
      if (version != kVersion) {
        throw error(span(stmt->place), "this IR is of version {}, and this Tilec reads version {}", version, kVersion);
      }
      if (stmt->kind != StmtKind::Class) {
        add_function(*stmt);
        continue;
      }
      decorator.allow(0, "entry version");
      module_.entry = text(decorator.keyword("entry"));
      for (const ast::Stmt* member : stmt->body) {
        if (member->kind != StmtKind::Pass) add_function(*member);
      }
    }
    return Module(std::move(module_), span(tree_.body[0]->place));
  }

 private:
  Diagnostic stray(const ast::Stmt& stmt) const {
    return error(span(stmt.place), "this statement is not part of printed IR").help("see docs/ir.md for the format");
  }

  /// The target of the first of `stmts` if that is `name = T.callee(...)`.
  const ast::Expr* leading_definition(Statements stmts, std::string_view callee) const {
    if (stmts.empty() || stmts[0]->kind != StmtKind::Assign || call_of(stmts[0]->value).name() != callee)
      return nullptr;
    return stmts[0]->items[0];
  }

  void add_function(const ast::Stmt& stmt) {
    const PrintedCall decorator = decorator_of(tree_, stmt);
    if (stmt.kind != StmtKind::Def || decorator.name() != "prim_func") throw stray(stmt);
    decorator.allow(0, "form version name explicit_bounds attrs");
    const size_t scope = open_scope();
    PrimFuncNode func{.form = static_cast<Form>(choice(decorator.keyword("form"), kForms)),
                      .explicit_bounds = flag(decorator.keyword("explicit_bounds"))};
    if (const ast::Expr* attrs = decorator.keyword("attrs")) {
      if (attrs->kind != ExprKind::Dict) throw malformed(*attrs, "a dict");
      func.attrs = attribute(*attrs).as<DictNode>()->items;
    }
    Statements body = stmt.function->body;
    for (; const ast::Expr* target = leading_definition(body, "dynamic"); body = body.subspan(1)) {
      const PrintedCall size = call_of(body[0]->value);
      size.allow(1, "dtype");
      define(name(*target), Var(text(&size[0]), dtype(size.keyword("dtype"), DType::Int32), span(target->place)));
    }
    read_signature(*stmt.function, func);
    func.body = block(body);
    close_scope(scope);

    const std::string func_name = text(decorator.keyword("name"), stmt.name);
    if (module_.functions.get(func_name)) throw error(span(stmt.place), "'{}' is defined twice", func_name);
    if (module_.entry.empty()) module_.entry = func_name;
    module_.functions.set(func_name, PrimFunc(std::move(func), span(stmt.function->place)));
  }

  void read_signature(const ast::Function& function, PrimFuncNode& func) {
    for (const ast::Parameter& param : function.parameters) {
      if (param.annotation == nullptr) throw error(span(param.place), "'{}' needs a type", param.name);
      const bool is_tensor = param.annotation->kind == ExprKind::Call;
      const std::string name(param.name);
      func.params.emplace_back(name, is_tensor ? DType::Handle : dtype(param.annotation), span(param.place));
      define(is_tensor ? name + ".handle" : name, func.params.back());
      if (is_tensor) define(name + ".data", func.params.back());
    }
    for (size_t i = 0; i < func.params.size(); ++i) {
      const ast::Parameter& param = function.parameters[i];
      if (param.annotation->kind != ExprKind::Call) continue;
      const Buffer tensor = buffer(param.name, param.place, call_of(param.annotation), Scope::Global, func.params[i]);
      func.buffer_map.emplace_back(func.params[i], tensor);
      define(param.name, tensor);
    }
  }

  Stmt block(Statements stmts) {
    const size_t scope = open_scope();
    Stmts body;
    for (const ast::Stmt* stmt : stmts) {
      const size_t before = open_scope();
      body.push_back(statement(*stmt));
      if (!stmt->body.empty()) close_scope(before);
    }
    close_scope(scope);
    return seq(body);
  }

  Stmt statement(const ast::Stmt& stmt) {
    const Span where = span(stmt.place);
    if (!stmt.otherwise.empty() && stmt.kind != StmtKind::If) throw stray(stmt);
    switch (stmt.kind) {
      case StmtKind::Pass: return {};
      case StmtKind::Break: return {Jump{JumpKind::Break}, where};
      case StmtKind::Continue: return {Jump{JumpKind::Continue}, where};
      case StmtKind::Return:
        if (stmt.value != nullptr) break;
        return {Jump{JumpKind::Return}, where};
      case StmtKind::Assert:
        return {Assert{expr(*stmt.value), text(stmt.items.empty() ? nullptr : stmt.items[0])}, where};
      case StmtKind::While: return {While{expr(*stmt.value), block(stmt.body)}, where};
      case StmtKind::If: return branch(stmt);
      case StmtKind::For: return loop(stmt);
      case StmtKind::With: return context(stmt);
      case StmtKind::Expr: return action(*stmt.value, where);
      case StmtKind::Assign:
        if (stmt.items.size() != 1) break;
        return assignment(*stmt.items[0], *stmt.value, where);
      default: break;
    }
    throw stray(stmt);
  }

  Stmt branch(const ast::Stmt& stmt) {
    Stmt rest = stmt.otherwise.empty() ? Stmt() : block(stmt.otherwise);
    for (const ast::Arm* arm = stmt.arms.end(); arm-- != stmt.arms.begin();) {
      rest = Stmt(If{expr(*arm->value), block(arm->body), rest}, span(arm->place));
    }
    return rest;
  }

  Vars define_indices(const ast::Expr* targets) {
    Vars vars;
    if (targets == nullptr) return vars;
    for (const ast::Expr* target : items_of(*targets)) vars.push_back(define_var(*target, DType::Int32));
    return vars;
  }

  Stmt loop(const ast::Stmt& stmt) {
    const PrintedCall call = call_of(stmt.value);
    if (call.name() == "Parallel") {
      call.allow(call.positional().size(), "loop_layout dispatch");
      return {Parallel{exprs(call.positional()), define_indices(stmt.target), layout(call.keyword("loop_layout")),
                       text(call.keyword("dispatch")), block(stmt.body)},
              span(stmt.place)};
    }
    const auto kind = call.find_in<LoopKind>(kLoops);
    if (!kind) throw malformed(*stmt.value, "a loop such as T.serial(...)");
    call.allow(2, "num_stages");
    const auto [min, extent] =
        call.positional().size() == 2 ? range(&call[0], call[1], {}) : range(nullptr, call[0], {});
    return {For{min, extent, define_var(*stmt.target, extent.dtype()), *kind, integer(call.keyword("num_stages")),
                block(stmt.body)},
            span(stmt.place)};
  }

  Stmt context(const ast::Stmt& stmt) {
    const PrintedCall call = call_of(stmt.arms[0].value);
    if (stmt.arms.size() == 1 && call.name() == "unordered") return {Unordered{block(stmt.body)}, span(stmt.place)};
    if (stmt.arms.size() != 1 || call.name() != "Kernel") throw stray(stmt);
    call.allow(3, "threads panel_size panels_by_column prelude cluster_dims cooperative overlaps_previous");
    Launch launch{exprs(call.positional()), integer(call.keyword("threads")), define_indices(stmt.arms[0].target)};
    launch.panel_size = integer(call.keyword("panel_size"));
    launch.panels_by_column = flag(call.keyword("panels_by_column"));
    launch.prelude = text(call.keyword("prelude"));
    if (const auto* cluster = call.keyword("cluster_dims")) {
      for (const ast::Expr* extent : items_of(*cluster)) launch.cluster.push_back(integer(extent));
    }
    launch.cooperative = flag(call.keyword("cooperative"));
    launch.overlaps_previous = flag(call.keyword("overlaps_previous"));
    const ast::Expr* thread = leading_definition(stmt.body, "get_thread_binding");
    launch.thread_var = thread != nullptr ? define_var(*thread, DType::Int32) : Var("tx");
    launch.body = block(Statements(stmt.body).subspan(thread != nullptr ? 1 : 0));
    return {std::move(launch), span(stmt.place)};
  }

  Atomic atomic(Combiner op, const PrintedCall& call) {
    call.allow(2, "memory_order");
    Load place = element(call[0]);
    return {op, place.buffer, expr(call[1]), std::move(place.indices), memory_order(call)};
  }

  MemoryOrder memory_order(const PrintedCall& call) const {
    return static_cast<MemoryOrder>(choice(call.keyword("memory_order"), kMemoryOrders));
  }

  Stmt assignment(const ast::Expr& target, const ast::Expr& value, const Span& where) {
    if (target.kind == ExprKind::Subscript) {
      Load place = element(target);
      return {Store{place.buffer, expr(value), std::move(place.indices)}, where};
    }
    const PrintedCall call = call_of(&value);
    if (const auto scope = call.find_in<Scope>(kAllocators)) {
      const Buffer made = buffer(name(target), target.place, call, is_shared(*scope) ? Scope::SharedDynamic : *scope,
                                 Var(name(target), DType::Handle, where));
      define(target.text, made);
      define(name(target) + ".data", made->data);
      return {Alloc{made}, where};
    }
    if (call.name() == "decl_buffer") {
      const Buffer made = buffer(name(target), target.place, call, Scope::Global, {});
      define(target.text, made);
      return {View{made}, where};
    }
    if (call.name() == "launch_thread") {
      call.allow(2);
      const Expr extent = expr(call[1]);
      return {LaunchThread{text(&call[0]), extent, define_var(target, extent.dtype())}, where};
    }
    if (const auto op = call.find_in<Combiner>(kAtomics)) {
      Atomic update = atomic(*op, call);
      update.result = define_var(target, update.buffer->dtype);
      return {std::move(update), where};
    }
    const Expr bound = expr(value);
    return {Let{bound, define_var(target, bound.dtype())}, where};
  }

  Stmt action(const ast::Expr& value, const Span& where) {
    const PrintedCall call = call_of(&value);
    if (const auto op = call.find_in<Combiner>(kAtomics)) return {atomic(*op, call), where};
    if (call.name() == "assume" || call.name() == "evaluate") {
      call.allow(1);
      return call.name() == "assume" ? Stmt(Assume{expr(call[0])}, where) : Stmt(Evaluate{expr(call[0])}, where);
    }
    if (call.name() == "invoke") {
      call.allow(call.positional().size());
      return {Invoke{text(&call[0]), exprs(std::span(call.positional()).subspan(1))}, where};
    }
    if (Stmt op = tile_op(call, where)) return op;
    return {Evaluate{expr(value)}, where};
  }

  /// Null if the call is none.
  Stmt tile_op(const PrintedCall& call, const Span& where) {
    const std::string dispatch = text(call.keyword("dispatch"));
    const auto loop_layout = layout(call.keyword("loop_layout"));
    const auto is_set = [&](std::string_view keyword) { return flag(call.keyword(keyword)); };
    if (call.name() == "copy") {
      call.allow(2, "is_async barrier disable_tma loop_layout dispatch multicast");
      const Expr multicast = call.keyword("multicast") != nullptr ? expr(*call.keyword("multicast")) : Expr();
      const Expr barrier = call.keyword("barrier") != nullptr ? expr(*call.keyword("barrier")) : Expr();
      return {Copy{region(call[0]), region(call[1]), is_set("is_async"), barrier, is_set("disable_tma"), loop_layout,
                   dispatch, multicast},
              where};
    }
    if (call.name() == "fill") {
      call.allow(2, "loop_layout dispatch");
      return {Fill{region(call[0]), expr(call[1]), loop_layout, dispatch}, where};
    }
    if (call.name() == "gemm") {
      call.allow(3, "transpose_A transpose_B policy clear_accum is_async dispatch metadata");
      const ast::Expr* metadata = call.keyword("metadata");
      const ast::Expr* clear = call.keyword("clear_accum");
      return {Gemm{region(call[0]), region(call[1]), region(call[2]), is_set("transpose_A"), is_set("transpose_B"),
                   static_cast<WarpPolicy>(choice(call.keyword("policy"), kWarpPolicies)),
                   clear != nullptr ? expr(*clear) : make_bool(false), is_set("is_async"), dispatch,
                   metadata != nullptr ? region(*metadata) : Region()},
              where};
    }
    if (const auto op = call.find_in<Combiner>(kReductions)) {
      call.allow(2, "dim absolute clear dispatch");
      return {Reduce{*op, region(call[0]), region(call[1]), integer(call.keyword("dim"), -1), is_set("absolute"),
                     flag(call.keyword("clear"), true), dispatch},
              where};
    }
    if (const auto op = call.find_in<Combiner>(kScans)) {
      call.allow(2, "dim reverse dispatch");
      return {Scan{*op, region(call[0]), region(call[1]), integer(call.keyword("dim")), is_set("reverse"), dispatch},
              where};
    }
    if (call.name() == "transpose") {
      call.allow(2, "dispatch");
      return {Transpose{region(call[0]), region(call[1]), dispatch}, where};
    }
    if (call.name() == "im2col") {
      call.allow(8, "dispatch");
      return {Im2col{region(call[0]), region(call[1]), expr(call[2]), expr(call[3]), expr(call[4]), expr(call[5]),
                     expr(call[6]), expr(call[7]), dispatch},
              where};
    }
    if (const auto op = call.find_in<Combiner>(kTileAtomics)) {
      call.allow(2, "memory_order loop_layout dispatch");
      return {TileAtomic{*op, region(call[1]), region(call[0]), memory_order(call), loop_layout, dispatch}, where};
    }
    return {};
  }

  ModuleNode module_;
};

}  // namespace

bool is_printed_ir(const ast::Tree& tree) {
  const auto first = std::ranges::find_if_not(tree.body, is_import);
  if (first == tree.body.end()) return false;
  const PrintedCall decorator = decorator_of(tree, **first);
  const bool is_ir = decorator.name() == "prim_func" || decorator.name() == "ir_module";
  return is_ir && (decorator.keyword("form") != nullptr || decorator.keyword("version") != nullptr);
}

Module read_printed_ir(const ast::Tree& tree) { return Reader(tree).run(); }

}  // namespace tilec::script
