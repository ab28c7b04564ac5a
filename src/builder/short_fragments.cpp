// Fragments that are declared too short for the parallel loops that fill them.

#include <unordered_set>

#include "src/analysis/stray_accesses.h"
#include "src/builder/state.h"

namespace tilec::T {
namespace {

/// Whether only the elements of the fragment are ever named, so that nothing depends on its declared shape.
bool has_only_element_uses(const PrimFunc& func, const Buffer& fragment) {
  const auto sees_shape = [&](const Access& access) {
    const bool is_element = access.site.kind() == NodeKind::Load || access.site.kind() == NodeKind::Store;
    return access.storage() == fragment->data.get() && (!is_element || !access.buffer.same_as(fragment));
  };
  const auto allocates = [&](const Object& node) {
    return node.as<Alloc>() != nullptr && node.as<Alloc>()->buffer.same_as(fragment);
  };
  return !fragment->layout && contains(func, allocates) && std::ranges::none_of(accesses_of(func->body), sees_shape);
}

}  // namespace

PrimFunc with_indices_in_range(const PrimFunc& func) {
  const std::vector<StrayAccess> strays = find_stray_accesses(func);
  if (strays.empty()) return func;
  std::unordered_set<const Node*> parallel_vars;
  for_each<Parallel>(func->body, [&](const Parallel& loop, const Object&) {
    for (const Var& var : loop.vars) parallel_vars.insert(var.get());
  });
  Substitution grown;
  for (const StrayAccess& stray : strays) {
    const Buffer& buffer = stray.access.buffer;
    if (buffer->scope != Scope::Fragment || stray.access.site.kind() != NodeKind::Store ||
        !parallel_vars.contains(stray.access.indices()[stray.axis].get()) || !has_only_element_uses(func, buffer))
      continue;
    Object& latest = grown.try_emplace(buffer.get(), buffer).first->second;
    BufferNode fields = *latest.as<BufferNode>();
    fields.shape[stray.axis] = maximum(fields.shape[stray.axis], stray.range.hi + 1);
    if (constant_of(product(fields.shape)) <= kMostTileElements) latest = Buffer(std::move(fields), buffer.span());
  }
  PrimFunc result = substitute(func, grown);
  refuse_stray_accesses(find_stray_accesses(result));
  return result;
}

}  // namespace tilec::T
