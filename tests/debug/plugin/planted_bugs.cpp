// A plug-in of passes that each have a realistic bug.

#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"
#include "tilec/pass/registry.h"

namespace {

using namespace tilec;

template <class N, class Rule>
void plant(const char* name, Rule rule) {
  register_pass(
      {.name = name, .run = [rule](const Module& module, PassContext&) { return rewrite_bottom_up<N>(module, rule); }});
}

void plant_dropped_call(const char* name, const char* op) {
  plant<Evaluate>(name, [op](const Evaluate& evaluate, const Stmt& same) {
    return as_call(evaluate.value, op) != nullptr ? seq({}) : same;
  });
}

template <class Change>
void plant_changed_call(const char* name, const char* op, Change change) {
  plant<Call>(name, [op, change](Call applied, const Expr& same) {
    if (applied.op->name != op) return same;
    change(applied.args);
    return Expr(applied, same.span());
  });
}

void plant_tile_bugs() {
  plant<Copy>("CopyFromNextColumn", [](Copy copy, const Stmt& same) {
    if (copy.src->buffer->scope != Scope::Global) return same;
    RegionNode shifted = *copy.src;
    shifted.mins.back() = shifted.mins.back() + 1;
    copy.src = Region(shifted);
    return Stmt(copy, same.span());
  });
  plant<Reduce>("ForgetOldSum", [](Reduce reduce, const Stmt& same) {
    reduce.clear = reduce.clear || reduce.op == Combiner::Sum;
    return Stmt(reduce, same.span());
  });
  plant<For>("StopLoopEarly", [](For serial, const Stmt& same) {
    serial.extent = serial.extent - 1;
    return Stmt(serial, same.span());
  });
  plant<For>("UseUndefinedVariable", [](For serial, const Stmt& same) {
    serial.var = Var("renamed");
    return Stmt(serial, same.span());
  });
}

void plant_thread_bugs() {
  plant<Atomic>("DoubleAtomics", [](const Atomic&, const Stmt& same) { return seq({same, same}); });
  plant_dropped_call("DropAsyncWait", "ptx_wait_group");
  plant_changed_call("ShuffleWrongLane", "shfl_xor", [](Exprs& args) { args[1] = args[1] * 2; });
  plant<If>("DropStoreGuards", [](const If& branch, const Stmt& same) {
    return branch.then_case.kind() == NodeKind::Store ? branch.then_case : same;
  });
  plant_changed_call("MisalignWideLoads", "vector_move", [](Exprs& args) {
    Address source = *args[1].as<Address>();
    source.indices.back() = source.indices.back() | 1;
    if (source.buffer->scope == Scope::Global) args[1] = source;
  });
  plant_changed_call("ReadWithoutSwizzle", "ldmatrix", [](Exprs& args) {
    args[1] = rewrite_bottom_up<Binary>(args[1], [](const Binary& operation, const Expr& same) {
      return operation.op == BinaryOp::BitXor ? operation.a : same;
    });
  });
  const auto overlap = [](const Module& module, PassContext&) {
    Substitution moved;
    for_each<View>(module, [&](const View& view, const Object&) {
      BufferNode fields = *view.buffer;
      fields.byte_offset /= 2;
      moved[view.buffer.get()] = Buffer(fields, view.buffer.span());
    });
    return substitute(module, moved);
  };
  register_pass({.name = "OverlapArenaSlots", .run = overlap});
}

}  // namespace

extern "C" void tilec_register_plugin() {
  plant_tile_bugs();
  plant_thread_bugs();
  plant_dropped_call("DropBarriers", "tvm_storage_sync");
  plant_dropped_call("DropProxyFences", "fence_proxy_async");
  plant_dropped_call("DropGemmWaits", "wait_wgmma");
  plant<If>("DropReleases", [](const If& branch, const Stmt& same) {
    const auto* only = branch.then_case.as<Evaluate>();
    return only != nullptr && as_call(only->value, "mbarrier_arrive") != nullptr ? seq({}) : same;
  });
}
