#include "src/runtime/storage_use.h"

#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

void record(StorageUse& use, const Object& data, ArgUse how) {
  if (how != ArgUse::Writes) use.read.insert(data.get());
  if (how != ArgUse::Reads) use.written.insert(data.get());
}

void record_call(StorageUse& use, const Call& call) {
  for (size_t n = 0; n < call.args.size(); ++n) {
    // An address passed as a plain value may be used in any way.
    const ArgUse how = call.op->use_of(n) == ArgUse::Value ? ArgUse::Updates : call.op->use_of(n);
    if (const auto* address = call.args[n].as<Address>()) {
      record(use, address->buffer->data, how);
    } else if (call.args[n].dtype() == DType::Handle) {
      record(use, call.args[n], how);
    }
  }
}

void record_invoke(StorageUse& use, const Module& module, const Invoke& invoke) {
  const PrimFunc callee = module->functions.get(invoke.callee);
  if (!callee) return;
  const StorageUse inner = find_storage_use({}, callee->body);
  for (size_t n = 0; n < std::min(invoke.args.size(), callee->params.size()); ++n) {
    const Buffer buffer = buffer_of(callee, callee->params[n]);
    if (buffer && inner.read.contains(buffer->data.get())) record(use, invoke.args[n], ArgUse::Reads);
    if (buffer && inner.written.contains(buffer->data.get())) record(use, invoke.args[n], ArgUse::Writes);
  }
}

void record_tile_op(StorageUse& use, const Object& node) {
  const auto from_to = [&](const Region& src, const Region& dst, ArgUse how) {
    record(use, src->buffer->data, ArgUse::Reads);
    record(use, dst->buffer->data, how);
  };
  if (const auto* fill = node.as<Fill>()) record(use, fill->dst->buffer->data, ArgUse::Writes);
  if (const auto* copy = node.as<Copy>()) from_to(copy->src, copy->dst, ArgUse::Writes);
  if (const auto* scan = node.as<Scan>()) from_to(scan->src, scan->dst, ArgUse::Writes);
  if (const auto* turn = node.as<Transpose>()) from_to(turn->src, turn->dst, ArgUse::Writes);
  if (const auto* patches = node.as<Im2col>()) from_to(patches->src, patches->dst, ArgUse::Writes);
  if (const auto* atomic = node.as<TileAtomic>()) from_to(atomic->src, atomic->dst, ArgUse::Updates);
  if (const auto* reduce = node.as<Reduce>()) {
    from_to(reduce->src, reduce->dst, reduce->clear ? ArgUse::Writes : ArgUse::Updates);
  }
  if (const auto* gemm = node.as<Gemm>()) {
    from_to(gemm->a, gemm->c, ArgUse::Updates);
    from_to(gemm->b, gemm->c, ArgUse::Updates);
    if (gemm->metadata) from_to(gemm->metadata, gemm->c, ArgUse::Updates);
  }
}

}  // namespace

StorageUse find_storage_use(const Module& module, const Stmt& body) {
  StorageUse use;
  walk(body, [&](const Object& node) {
    if (const auto* load = node.as<Load>()) record(use, load->buffer->data, ArgUse::Reads);
    if (const auto* store = node.as<Store>()) record(use, store->buffer->data, ArgUse::Writes);
    if (const auto* atomic = node.as<Atomic>()) record(use, atomic->buffer->data, ArgUse::Updates);
    if (const auto* call = node.as<Call>()) record_call(use, *call);
    if (const auto* invoke = node.as<Invoke>(); invoke != nullptr && module) record_invoke(use, module, *invoke);
    if (is_tile_op(node.kind())) record_tile_op(use, node);
    return true;
  });
  return use;
}

}  // namespace tilec
