#include <unordered_map>

#include "passes/build.h"
#include "passes/layout/layout_exprs.h"
#include "passes/passes.h"
#include "passes/site_rewriter.h"
#include "src/ir/step_marks.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

class TileOpLowerer final : public SiteRewriter {
 public:
  using SiteRewriter::SiteRewriter;

  PrimFunc lower(const PrimFunc& func) {
    PrimFuncNode result = *run(func);
    result.body = Stmt(rewrite_objects(result.body, [&](const Object& node) { return to_registers(node); }).get());
    result.form = Form::Thread;
    return PrimFunc(std::move(result), func.span());
  }

 private:
  Stmt rewrite(const Stmt& stmt) override {
    if (as_step_mark(stmt) != nullptr) return seq({});
    if (!is_tile_op(stmt.kind())) return rewrite_children(stmt);
    Site here = site();
    here.registers = [this](const Buffer& fragment) { return registers_of(fragment); };
    return rewrite(Dispatcher::global().lower(stmt, here));
  }

  Buffer registers_of(const Buffer& fragment) {
    if (!fragment->layout)
      throw error(fragment.span(), "'{}' has no layout; InferLayouts must run first", fragment->name);
    Buffer& registers = registers_[fragment->data.get()];
    if (!registers) {
      registers = Buffer({.name = fragment->data.name(),
                          .data = fragment->data,
                          .dtype = fragment->dtype,
                          .shape = {fragment->layout->register_count()},
                          .scope = Scope::Local},
                         fragment.span());
    }
    return registers;
  }

  /// Layout inference saw to it that a thread only touches elements that it holds.
  Object to_registers(const Object& node) {
    const auto is_fragment = [](const auto* access) {
      return access != nullptr && access->buffer->scope == Scope::Fragment;
    };
    if (const auto* read = node.as<Load>(); is_fragment(read)) {
      const Buffer registers = registers_of(read->buffer);
      return load(registers, {register_for(*read->buffer->layout, read->indices)});
    }
    if (const auto* place = node.as<Address>(); is_fragment(place)) {
      const Buffer registers = registers_of(place->buffer);
      return address(registers, {register_for(*place->buffer->layout, place->indices)});
    }
    if (const auto* write = node.as<Store>(); is_fragment(write)) {
      const Buffer registers = registers_of(write->buffer);
      return Stmt(Store{registers, write->value, {register_for(*write->buffer->layout, write->indices)}}, node.span());
    }
    if (const auto* alloc = node.as<Alloc>(); is_fragment(alloc))
      return Stmt(Alloc{registers_of(alloc->buffer)}, node.span());
    return is_fragment(node.as<View>()) ? seq({}) : node;
  }

  std::unordered_map<const Node*, Buffer> registers_;
};

}  // namespace

/// Replaces each tile op by the lowering that the dispatcher picks, and each fragment by a thread's share of it.
Pass passes::lower_tile_ops() {
  return {.name = "LowerTileOps",
          .summary = "lowers tile ops through the dispatcher",
          .needs = {Form::Tile},
          .gives = Form::Thread,
          .changes_rounding = true,
          .run = on_each_function(
              [](const PrimFunc& func, PassContext& context) { return TileOpLowerer(context).lower(func); })};
}

}  // namespace tilec
