#include "tilec/ir/verifier.h"

#include <unordered_set>

#include "src/ir/reflection.h"
#include "src/ir/sparsity.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

Exprs extents_above_one(const Region& region) {
  Exprs extents = region->extents;
  std::erase_if(extents, [](const Expr& extent) { return constant_of(extent) == 1; });
  return extents;
}

class Verifier {
 public:
  Verifier(const Module& module, const PrimFunc& func) : module_(module), func_(func), span_(func.span()) {}

  void run() {
    for (const Var& param : func_->params) {
      define(param);
      require(!is_vector(param.dtype()), "a parameter is a vector");
    }
    for (const auto& [param, buffer] : func_->buffer_map) {
      require(visible_.contains(param.get()), "a buffer is mapped to something that is not a parameter");
      require(!is_vector(buffer->dtype), "a parameter holds vectors, which only a view of it may");
      visible_.insert({buffer.get(), buffer->data.get()});
      for (const Exprs* sizes : {&buffer->shape, &buffer->strides}) {
        for (const Expr& size : *sizes) {
          for_each<VarNode>(size, [&](const VarNode&, const Object& var) { visible_.insert(var.get()); });
        }
      }
      check_buffer(buffer);
    }
    check_scope(func_->body);
  }

 private:
  void require(bool holds, std::string_view breach) const {
    if (!holds) throw error(span_, "invalid IR: {}", breach);
  }

  void require_type(const Expr& value, DType dtype, std::string_view what) const {
    require(static_cast<bool>(value), "an operand is missing");
    if (value.dtype() == dtype) return;
    throw error(span_, "invalid IR: {} is {}, not {}", what, name_of(value.dtype()), name_of(dtype));
  }

  void require_visible(const Object& node, std::string_view name) const {
    if (!visible_.contains(node.get())) throw error(span_, "invalid IR: '{}' is used outside its scope", name);
  }

  void define(const Object& node) {
    require(node && visible_.insert(node.get()).second, "a name is defined inside its own scope");
    defined_.push_back(node.get());
  }

  void check_scope(const Stmt& body, const Vars& binders = {}) {
    require(static_cast<bool>(body), "a body is missing");
    const size_t outer = defined_.size();
    for (const Var& var : binders) define(var);
    check_stmt(body);
    for (; defined_.size() > outer; defined_.pop_back()) visible_.erase(defined_.back());
  }

  /// The type of a buffer or a variable.
  void check_held_type(DType dtype) const {
    require(!is_packed_type(dtype) || func_->form == Form::Tile, "a 4-bit or vector type is held after tile form");
  }

  void check_lanes(const Expr& value) const {
    const DType dtype = value.dtype();
    require(!is_packed_type(dtype) || func_->form != Form::Synced, "a 4-bit or vector value is left in synced form");
    require(!is_vector(dtype) || (value.kind() != NodeKind::IntImm && value.kind() != NodeKind::FloatImm),
            "a constant is a vector");
    if (const auto* conversion = value.as<Cast>()) {
      const DType from = conversion->value.dtype();
      require(!is_vector(from) || lane_count(from) == lane_count(dtype), "a cast changes the number of lanes");
    }
    if (const auto* chosen = value.as<Shuffle>())
      require(is_vector(shuffle(chosen->parts, chosen->lanes, span_).dtype()), "a shuffle has one lane");
    if (const auto* one = value.as<ExtractLane>()) {
      require_type(one->lane, DType::Int32, "the number of a lane");
      extract_lane(one->vector, one->lane, span_);
    }
  }

  void check_buffer(const Buffer& buffer) {
    check_held_type(buffer->dtype);
    require(buffer->strides.empty() || buffer->strides.size() == buffer->shape.size(), "strides and shape differ");
    require(buffer->scope != Scope::Fragment || func_->form == Form::Tile, "a fragment is left after tile form");
    for (const Expr& extent : buffer->shape) {
      check_operand(extent);
      require(buffer->scope == Scope::Global || constant_of(extent), "only a global buffer may have a run-time shape");
    }
    require(!buffer->layout || buffer->layout->shape().size() == buffer->shape.size(), "a layout has the wrong rank");
    const SharedLayout& layout = buffer->shared_layout;
    if (layout.is_row_major()) return;
    const bool is_sound = buffer->shape.size() >= 2 && layout.chunk > 0 && layout.period > 0 && layout.phases > 0 &&
                          constant_of(buffer->shape.back()).value_or(1) % layout.panel == 0 &&
                          layout.panel % (layout.chunk * layout.phases) == 0;
    require(is_sound, "a shared layout does not fit its buffer");
  }

  void check_indices(const Buffer& buffer, const Exprs& indices) const {
    require(buffer && indices.size() == buffer->shape.size(), "an access needs one index for each axis");
    for (const Expr& index : indices) require(index && is_int(index.dtype()), "an index is not an integer");
  }

  void check_binary(const Binary& binary) const {
    const DType dtype = lane_type(binary.a.dtype());
    require_type(binary.b, binary.a.dtype(), "a right operand");
    require(dtype != DType::Void && dtype != DType::Handle, "an operand is not a number");
    if (binary.op == BinaryOp::And || binary.op == BinaryOp::Or)
      require_type(binary.a, vector_of(DType::Bool, lane_count(binary.a.dtype())), "a condition");
    if (binary.op == BinaryOp::Div) require(is_float(dtype), "'/' needs floats");
    const bool needs_integers = (binary.op >= BinaryOp::FloorDiv && binary.op <= BinaryOp::TruncMod) ||
                                (binary.op >= BinaryOp::BitAnd && binary.op <= BinaryOp::Shr);
    require(!needs_integers || !is_float(dtype), "an integer operator has float operands");
  }

  void check_call(const Call& applied) const {
    const Op& op = *applied.op;
    require(op.variadic ? applied.args.size() >= op.args.size() : applied.args.size() == op.args.size(),
            "a call has the wrong number of arguments");
    for (size_t i = 0; i < op.args.size(); ++i) {
      require(op.args[i] == ArgUse::Value || applied.args[i].as<Address>() != nullptr, "a call needs an address");
    }
    require(result_type(op, applied.args, applied.dtype, span_) == applied.dtype, "a call has the wrong type");
  }

  /// Checks an expression, a region or a use of a buffer.
  void check_operand(const Object& node) {
    require(static_cast<bool>(node), "an operand is missing");
    for_each_child(node, [&](const Object& child) { check_operand(child); });
    if (is_expr(node.kind())) check_lanes(downcast<Expr>(node));
    if (const auto* var = node.as<VarNode>()) {
      require_visible(node, var->name);
      check_held_type(var->dtype);
    }
    if (const auto* buffer = node.as<BufferNode>()) require_visible(node, buffer->name);
    if (const auto* load = node.as<Load>()) check_indices(load->buffer, load->indices);
    if (const auto* address = node.as<Address>()) check_indices(address->buffer, address->indices);
    if (const auto* binary = node.as<Binary>()) check_binary(*binary);
    if (const auto* applied = node.as<Call>()) check_call(*applied);
    if (const auto* select = node.as<Select>()) {
      const int lanes = is_vector(select->condition.dtype()) ? lane_count(select->true_value.dtype()) : 1;
      require_type(select->condition, vector_of(DType::Bool, lanes), "a condition");
      require_type(select->false_value, select->true_value.dtype(), "the second arm of a choice");
    }
    if (const auto* region = node.as<RegionNode>()) {
      check_indices(region->buffer, region->mins);
      check_indices(region->buffer, region->extents);
    }
  }

  void check_operands(const Stmt& stmt) {
    for (const Field& field : node_type(stmt.kind()).fields) {
      if (field.role == FieldRole::Binder) continue;
      for (size_t i = 0; i < field.size(*stmt.get()); ++i) {
        const Object& child = field.child(*stmt.get(), i);
        if (child && !is_stmt(child.kind())) check_operand(child);
        require(child || may_be_null(field), "an operand is missing");
        const Expr value = downcast<Expr>(child);
        require(!value || !is_vector(value.dtype()) || field.name == "value", "a vector stands for a scalar");
        const auto* region = child.as<RegionNode>();
        require(region == nullptr || !is_vector(region->buffer->dtype) || stmt.kind() <= NodeKind::Fill,
                "a tile op other than a copy or a fill works on vectors");
      }
    }
  }

  void check_paired(const Region& src, const Region& dst) const {
    const Exprs from = extents_above_one(src);
    const Exprs to = extents_above_one(dst);
    require(from.size() == to.size(), "two regions have different ranks");
    for (size_t i = 0; i < from.size(); ++i) {
      require(constant_of(from[i]) == constant_of(to[i]), "two regions have different extents");
    }
  }

  void check_gemm(const Gemm& gemm) const {
    const auto extent = [&](const Region& region, bool last) {
      require(region->extents.size() >= 2, "a gemm operand needs two axes");
      return constant_of(region->extents[region->extents.size() - (last ? 1 : 2)]).value_or(-1);
    };
    const int64_t kept = extent(gemm.a, !gemm.transpose_a);
    const bool agree = extent(gemm.a, gemm.transpose_a) == extent(gemm.c, false) &&
                       extent(gemm.b, !gemm.transpose_b) == extent(gemm.c, true) &&
                       kept * (gemm.metadata ? 2 : 1) == extent(gemm.b, gemm.transpose_b);
    require(agree, "the shapes of a gemm disagree");
    if (gemm.metadata) {
      const DType words = gemm.metadata->buffer->dtype;
      require(is_int(words) && extent(gemm.metadata, false) == extent(gemm.c, false) &&
                  extent(gemm.metadata, true) * bits_of(words) == kept * metadata_bits(gemm.a->buffer->dtype),
              "the metadata of a sparse gemm does not fit");
    }
    require_type(gemm.clear_accum, DType::Bool, "clear_accum");
  }

  /// The rows and columns of a side of a rearrangement.
  std::pair<int64_t, int64_t> check_plane(const Region& region) {
    const Exprs& extents = region->extents;
    const auto is_one = [](const Expr& extent) { return constant_of(extent) == 1; };
    require(extents.size() >= 2 && std::all_of(extents.begin(), extents.end() - 2, is_one) &&
                constant_of(extents.back()) && constant_of(extents[extents.size() - 2]),
            "a region is not a matrix of constant extents");
    return {*constant_of(extents[extents.size() - 2]), *constant_of(extents.back())};
  }

  void check_rearrangement(const Stmt& stmt) {
    if (const auto* turn = stmt.as<Transpose>()) {
      const auto [rows, columns] = check_plane(turn->src);
      require(check_plane(turn->dst) == std::pair(columns, rows), "a transpose does not fit its destination");
      require(!turn->src->buffer->data.same_as(turn->dst->buffer->data), "a transpose works in place");
    }
    if (const auto* patches = stmt.as<Im2col>()) {
      check_plane(patches->dst);
      require(patches->src->extents.size() == 4, "an image does not have four axes");
      for (const Expr& number :
           {patches->row_step, patches->column_step, patches->kernel, patches->stride, patches->dilation, patches->pad})
        require(is_int(number.dtype()), "a number of im2col is not an integer");
    }
  }

  void check_tile_op(const Stmt& stmt) {
    require(func_->form == Form::Tile, "a tile op is left after tile form");
    require(!in_parallel_, "a tile op stands inside a parallel loop");
    const auto check_dim = [&](const Region& region, int64_t dim) {
      require(dim >= 0 && dim < static_cast<int64_t>(region->extents.size()), "an axis is out of range");
    };
    if (const auto* copy = stmt.as<Copy>()) {
      check_paired(copy->src, copy->dst);
      require(lane_count(copy->src->buffer->dtype) == lane_count(copy->dst->buffer->dtype),
              "a copy changes the number of lanes");
      const Call* of_peer = as_call(copy->barrier, "barrier_of_first_block");
      require(!copy->barrier || copy->barrier.as<Address>() != nullptr || of_peer != nullptr,
              "the barrier of a copy is not an address");
      require(!copy->multicast || (copy->async && copy->barrier), "a multicast copy needs a barrier");
    }
    if (const auto* atomic = stmt.as<TileAtomic>()) check_paired(atomic->src, atomic->dst);
    if (const auto* fill = stmt.as<Fill>()) require_type(fill->value, fill->dst->buffer->dtype, "a fill value");
    if (const auto* gemm = stmt.as<Gemm>()) check_gemm(*gemm);
    if (const auto* reduce = stmt.as<Reduce>()) check_dim(reduce->src, reduce->dim);
    if (const auto* scan = stmt.as<Scan>()) check_dim(scan->src, scan->dim);
    check_rearrangement(stmt);
    if (const auto* loop = stmt.as<Parallel>()) {
      require(loop->vars.size() == loop->extents.size(), "a parallel loop needs one variable for each extent");
      const int outer_loops = std::exchange(loops_, 0);
      in_parallel_ = true;
      check_scope(loop->body, loop->vars);
      in_parallel_ = false;
      loops_ = outer_loops;
    }
  }

  void check_launch(const Launch& launch) {
    require(!in_launch_, "a launch stands inside a launch");
    require(!launch.grid.empty() && launch.grid.size() <= 3, "a grid has one to three extents");
    require(launch.grid.size() == launch.block_vars.size(), "a grid needs one variable for each extent");
    require(
        launch.cluster.empty() || (launch.cluster.size() == launch.grid.size() && std::ranges::min(launch.cluster) > 0),
        "a cluster needs a positive extent for each of the grid's");
    require(launch.threads > 0, "a block needs a thread");
    Vars binders = launch.block_vars;
    binders.push_back(launch.thread_var);
    in_launch_ = true;
    check_scope(launch.body, binders);
    in_launch_ = false;
  }

  void check_loop_body(const Stmt& body, const Vars& binders) {
    ++loops_;
    check_scope(body, binders);
    --loops_;
  }

  void check_definition(const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) {
      define(let->var);
      require_type(let->value, let->var.dtype(), "a bound value");
    } else if (const auto* alloc = stmt.as<Alloc>()) {
      define(alloc->buffer);
      define(alloc->buffer->data);
      check_buffer(alloc->buffer);
    } else if (const auto* view = stmt.as<View>()) {
      define(view->buffer);
      require_visible(view->buffer->data, view->buffer->data.name());
      check_buffer(view->buffer);
    } else if (const auto* thread = stmt.as<LaunchThread>()) {
      define(thread->var);
    }
  }

  void check_stmt(const Stmt& stmt) {
    if (stmt.span()) span_ = stmt.span();
    if (stmt.kind() != NodeKind::View) check_operands(stmt);
    check_definition(stmt);
    if (is_tile_op(stmt.kind())) {
      check_tile_op(stmt);
    } else if (const auto* sequence = stmt.as<Seq>()) {
      require(sequence->seq.size() != 1, "a sequence holds exactly one statement");
      for (const Stmt& item : sequence->seq) {
        require(item.kind() != NodeKind::Seq, "a sequence holds a sequence");
        check_stmt(item);
      }
    } else if (const auto* store = stmt.as<Store>()) {
      check_indices(store->buffer, store->indices);
      require_type(store->value, store->buffer->dtype, "a stored value");
    } else if (const auto* atomic = stmt.as<Atomic>()) {
      check_indices(atomic->buffer, atomic->indices);
      require_type(atomic->value, atomic->buffer->dtype, "an atomic's value");
      if (atomic->result) define(atomic->result);
    } else if (const auto* branch = stmt.as<If>()) {
      require_type(branch->condition, DType::Bool, "a condition");
      check_scope(branch->then_case);
      if (branch->else_case) check_scope(branch->else_case);
    } else if (const auto* loop = stmt.as<For>()) {
      check_loop_body(loop->body, {loop->var});
      require_type(loop->min, loop->var.dtype(), "a loop's start");
      require_type(loop->extent, loop->var.dtype(), "a loop's extent");
    } else if (const auto* repeat = stmt.as<While>()) {
      require_type(repeat->condition, DType::Bool, "a condition");
      check_loop_body(repeat->body, {});
    } else if (const auto* jump = stmt.as<Jump>()) {
      require(jump->kind == JumpKind::Return || loops_ > 0, "a break or continue stands outside a serial loop");
    } else if (const auto* block = stmt.as<Unordered>()) {
      check_scope(block->body);
    } else if (const auto* launch = stmt.as<Launch>()) {
      check_launch(*launch);
    } else if (const auto* invoke = stmt.as<Invoke>()) {
      const PrimFunc callee = module_->functions.get(invoke->callee);
      require(callee && callee->params.size() == invoke->args.size(), "a call matches no function of the module");
    }
  }

  const Module& module_;
  const PrimFunc& func_;
  Span span_;
  std::unordered_set<const Node*> visible_;
  std::vector<const Node*> defined_;
  int loops_ = 0;
  bool in_launch_ = false;
  bool in_parallel_ = false;
};

}  // namespace

void verify(const Module& module) {
  if (!entry_of(module)) throw error(module.span(), "invalid IR: the module has no function '{}'", module->entry);
  for (const auto& [name, func] : module->functions) Verifier(module, func).run();
}

}  // namespace tilec
