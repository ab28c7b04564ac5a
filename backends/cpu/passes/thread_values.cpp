#include "backends/cpu/passes/thread_values.h"

#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "src/support/errors.h"

namespace tilec::cpu {

Buffer ThreadValues::column(const std::string& name, DType dtype) const {
  return temporary(name, {count_}, dtype, Scope::Local);
}

Expr ThreadValues::read(const Buffer& column) const { return load(column, {thread_}); }

Stmt ThreadValues::write(const Buffer& column, const Expr& value) const { return store(column, {thread_}, value); }

Stmt ThreadValues::for_each_thread(const Buffer& mask, const Stmt& body) const {
  const Stmt masked = mask ? only_if(read(mask), body) : body;
  return For{.min = 0, .extent = count_, .var = thread_, .kind = LoopKind::Vectorized, .body = masked};
}

Buffer ThreadValues::add_rows(const Buffer& local) {
  const int64_t row_bytes = row_bytes_.try_emplace(local->data.get(), bytes_of(local)).first->second;
  if (row_bytes % bytes_of(local->dtype) != 0) {
    throw error(local.span(), "on the CPU, the elements of '{}' must divide the array that it views", local->name);
  }
  BufferNode fields = *local;
  if (row_bytes != bytes_of(local) || !local->strides.empty()) {
    fields.strides = strides_of(local);
    fields.strides.insert(fields.strides.begin(), row_bytes / bytes_of(local->dtype));
  }
  fields.shape.insert(fields.shape.begin(), count_);
  return with_rows_[local.get()] = Buffer(std::move(fields), local.span());
}

template <class Access>
Object ThreadValues::in_row(const Object& node) const {
  Access access = *node.as<Access>();
  const auto rows = with_rows_.find(access.buffer.get());
  if (rows == with_rows_.end()) return node;
  access.buffer = rows->second;
  if constexpr (std::is_same_v<Access, RegionNode>) {
    access.mins.insert(access.mins.begin(), thread_);
    access.extents.insert(access.extents.begin(), 1);
    return Region(std::move(access), node.span());
  } else {
    access.indices.insert(access.indices.begin(), thread_);
    return std::conditional_t<is_expr(Access::kKind), Expr, Stmt>(std::move(access), node.span());
  }
}

Object ThreadValues::expand_node(const Object& node) const {
  // The children are expanded already, so a region that gained an axis is known by its buffer.
  const auto gained_axis = [&](const Region& region) {
    return std::ranges::any_of(with_rows_, [&](const auto& entry) { return entry.second.same_as(region->buffer); });
  };
  switch (node.kind()) {
    case NodeKind::VarNode: {
      const auto found = replaced_.find(node.get());
      return found != replaced_.end() ? found->second : node;
    }
    case NodeKind::Load: return in_row<Load>(node);
    case NodeKind::Address: return in_row<Address>(node);
    case NodeKind::Store: return in_row<Store>(node);
    case NodeKind::Atomic: return in_row<Atomic>(node);
    case NodeKind::RegionNode: return in_row<RegionNode>(node);
    case NodeKind::Reduce: {
      Reduce reduce = *node.as<Reduce>();
      if (gained_axis(reduce.src)) ++reduce.dim;
      return Stmt(std::move(reduce), node.span());
    }
    case NodeKind::Scan: {
      Scan scan = *node.as<Scan>();
      if (gained_axis(scan.src) != gained_axis(scan.dst)) {
        throw error(node.span(), "on the CPU, a scan needs both sides local, or neither");
      }
      if (gained_axis(scan.src)) ++scan.dim;
      return Stmt(std::move(scan), node.span());
    }
    default: return node;
  }
}

}  // namespace tilec::cpu
