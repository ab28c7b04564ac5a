#include <unordered_set>

#include "passes/build.h"
#include "passes/passes.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

Stmt as_launch(const Stmt& block) {
  const Stmts items = statements_of(block);
  const auto first = std::ranges::find(items, NodeKind::LaunchThread, &Stmt::kind);
  if (first == items.end()) return map_child_stmts(block, [](const Stmt& inner) { return as_launch(inner); });

  Launch launch{.threads = 1, .thread_var = Var("tx")};
  Stmts host;
  Stmts body;
  std::vector<const LaunchThread*> thread_indices;
  for (auto item = items.begin(); item != items.end(); ++item) {
    const auto* index = item->as<LaunchThread>();
    const auto* alloc = item->as<Alloc>();
    if (index == nullptr) {
      (item < first && (alloc == nullptr || alloc->buffer->scope == Scope::Global) ? host : body).push_back(*item);
    } else if (index->tag.starts_with("blockIdx")) {
      launch.grid.push_back(index->extent);
      launch.block_vars.push_back(index->var);
    } else if (constant_of(index->extent)) {
      thread_indices.push_back(index);
    } else {
      throw error(item->span(), "the extent of '{}' must be known at compile time", index->tag);
    }
  }
  std::ranges::sort(thread_indices, {}, &LaunchThread::tag);
  Substitution flat;
  for (const LaunchThread* index : thread_indices) {
    const Expr position = floordiv(launch.thread_var, launch.threads);
    launch.threads *= *constant_of(index->extent);
    flat[index->var.get()] = floormod(position, index->extent);
  }
  if (launch.grid.empty()) std::tie(launch.grid, launch.block_vars) = std::pair(Exprs{1}, Vars{Var("bx")});
  launch.body = substitute(seq(body), flat);
  host.emplace_back(std::move(launch), first->span());
  return seq(host);
}

/// Builds the device function of one launch. Its parameters are the storages and scalars of the host that it uses.
class DeviceFunctionBuilder {
 public:
  explicit DeviceFunctionBuilder(const PrimFunc& host) : host_(host) {
    for (const auto& [param, buffer] : host->buffer_map) note_storage(buffer);
    for_each<Alloc>(host->body, [&](const Alloc& alloc, const Object&) {
      if (alloc.buffer->scope == Scope::Global) note_storage(alloc.buffer);
    });
  }

  PrimFunc build(const Stmt& stmt) {
    Launch launch = *stmt.as<Launch>();
    note_definitions(stmt);
    use(stmt);
    launch.body = seq({assumptions(), seq(views_), launch.body});
    Vars params;
    for (const auto& [data, buffer] : buffers_) params.push_back(data);
    params.insert(params.end(), scalars_.begin(), scalars_.end());
    return PrimFunc({params, buffers_, Stmt(std::move(launch), stmt.span()), {}, host_->form, host_->explicit_bounds},
                    stmt.span());
  }

 private:
  /// What the host assumes from the start about the scalars that the launch uses.
  Stmt assumptions() const {
    const auto is_foreign = [&](const Object& node) {
      return node.kind() == NodeKind::VarNode && !known_.contains(node.get());
    };
    Stmts kept = statements_of(host_->body);
    std::erase_if(kept,
                  [&](const Stmt& stmt) { return stmt.kind() != NodeKind::Assume || contains(stmt, is_foreign); });
    return seq(kept);
  }

  void note_storage(const Buffer& buffer) { owners_.try_emplace(buffer->data.get(), buffer); }

  void note_definitions(const Stmt& launch) {
    walk(launch, [&](const Object& node) {
      if (const auto* let = node.as<Let>()) known_.insert(let->var.get());
      if (const auto* atomic = node.as<Atomic>()) known_.insert(atomic->result.get());
      if (const auto* serial = node.as<For>()) known_.insert(serial->var.get());
      if (const auto* view = node.as<View>()) local_views_.insert(view->buffer.get());
      for (const Var& var : node.as<Parallel>() != nullptr ? node.as<Parallel>()->vars : Vars())
        known_.insert(var.get());
      return is_stmt(node.kind());
    });
    known_.insert(launch.as<Launch>()->thread_var.get());
    for (const Var& var : launch.as<Launch>()->block_vars) known_.insert(var.get());
  }

  void use(const Object& root) {
    walk(root, [&](const Object& node) {
      if (node.kind() == NodeKind::VarNode && known_.insert(node.get()).second) scalars_.push_back(downcast<Var>(node));
      if (node.kind() == NodeKind::BufferNode) use_buffer(downcast<Buffer>(node));
      return true;
    });
  }

  void use_buffer(const Buffer& buffer) {
    if (buffer->scope != Scope::Global || !known_.insert(buffer.get()).second) return;
    if (!owners_.contains(buffer->data.get())) {  // it lies at an address that the kernel computes
      for (const Exprs* sizes : {&buffer->shape, &buffer->strides}) {
        for (const Expr& size : *sizes) use(size);
      }
      return;
    }
    const Buffer& owner = owners_.at(buffer->data.get());
    use_buffer(owner);
    for (const Expr& size : buffer->shape) use(size);
    for (const Expr& size : buffer->strides) use(size);
    if (buffer.same_as(owner)) {
      buffers_.emplace_back(buffer->data, buffer);
    } else if (!local_views_.contains(buffer.get())) {
      views_.emplace_back(View{buffer}, buffer.span());
    }
  }

  const PrimFunc& host_;
  std::unordered_map<const Node*, Buffer> owners_;
  std::unordered_set<const Node*> known_;
  std::unordered_set<const Node*> local_views_;
  BufferMap buffers_;
  Vars scalars_;
  Stmts views_;
};

Module split(const Module& module, PassContext& /*context*/) {
  ModuleNode result = *module;
  const PrimFunc host = entry_of(module);
  int count = 0;
  const Stmt body = rewrite_bottom_up<Launch>(host->body, [&](const Launch&, const Stmt& launch) -> Stmt {
    std::string name = module->entry + "_kernel";
    while (result.functions.get(name)) name = fmt::format("{}_kernel_{}", module->entry, ++count);
    const PrimFunc device = DeviceFunctionBuilder(host).build(launch);
    result.functions.set(name, device);
    return {Invoke{name, Exprs(device->params.begin(), device->params.end())}, launch.span()};
  });
  if (body.same_as(host->body)) return module;
  result.functions.set(module->entry, with_body(host, body));
  return Module(std::move(result), module.span());
}

}  // namespace

Pass passes::annotate_device_regions() {
  return {.name = "AnnotateDeviceRegions",
          .summary = "turns runs of T.launch_thread into launches",
          .run = on_each_function(
              [](const PrimFunc& func, PassContext& /*context*/) { return with_body(func, as_launch(func->body)); })};
}

Pass passes::split_host_device() {
  return {.name = "SplitHostDevice", .summary = "moves each launch into a device function", .run = split};
}

}  // namespace tilec
