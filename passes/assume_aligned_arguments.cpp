#include <unordered_set>

#include "passes/assumptions.h"
#include "passes/build.h"
#include "passes/passes.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// Sizes up to this leave room to round up to a tile in 32 bits.
constexpr int64_t kLargestOrdinarySize = int64_t{1} << 30;

/// Run-time sizes in order of appearance, each with the factor that keeps rows aligned.
using SizeFactors = std::vector<std::pair<Var, int64_t>>;

void note_size(const Expr& size, int64_t factor, SizeFactors& sizes) {
  const Var var = downcast<Var>(size);
  if (!var) return;
  auto known = std::ranges::find_if(sizes, [&](const auto& entry) { return entry.first.same_as(var); });
  if (known == sizes.end()) known = sizes.insert(known, {var, 1});
  known->second = std::max(known->second, factor);
}

void note_sizes(const Buffer& buffer, int64_t alignment, SizeFactors& sizes) {
  const int64_t per_vector = std::max<int64_t>(alignment / bytes_of(buffer->dtype), 1);
  const size_t rank = buffer->shape.size();
  for (size_t axis = 0; axis < rank; ++axis) {
    note_size(buffer->shape[axis], rank > 1 && axis + 1 == rank ? per_vector : 1, sizes);
    if (!buffer->strides.empty()) note_size(buffer->strides[axis], axis + 1 < rank ? per_vector : 1, sizes);
  }
}

PrimFunc assume_aligned(const PrimFunc& func, PassContext& context) {
  const int64_t alignment = context.target.vector_bytes;
  const List waived = downcast<List>(func->attrs.get(kWaivedAssumptionsAttr));
  int64_t number = 0;
  const auto is_made = [&] {
    const int64_t own = number++;
    return !waived || std::ranges::none_of(waived->items, [&](const Object& item) { return constant_of(item) == own; });
  };
  Stmts body;
  for (const Expr& condition : usual_sizes(func, alignment)) {
    if (is_made()) body.emplace_back(Assume{condition}, func.span());
  }
  body.push_back(func->body);
  std::unordered_set<const Node*> unaligned;
  for (const Var& param : func->params) {
    if (!is_made() && buffer_of(func, param)) unaligned.insert(buffer_of(func, param)->data.get());
  }
  return with_aligned_tensors(with_body(func, seq(body)), alignment,
                              [&](const Buffer& buffer) { return !unaligned.contains(buffer->data.get()); });
}

}  // namespace

Exprs usual_sizes(const PrimFunc& func, int64_t alignment) {
  SizeFactors sizes;
  for (const auto& [param, buffer] : func->buffer_map) note_sizes(buffer, alignment, sizes);
  Exprs conditions;
  for (const auto& [size, factor] : sizes) {
    conditions.push_back(logical_and(size >= 1, size <= kLargestOrdinarySize));
    if (factor > 1) conditions.push_back(equal(floormod(size, factor), 0));
  }
  return conditions;
}

Exprs rows_are_aligned(const Buffer& tensor, int64_t alignment) {
  SizeFactors sizes;
  note_sizes(tensor, alignment, sizes);
  Exprs conditions;
  for (const auto& [size, factor] : sizes) {
    if (factor > 1) conditions.push_back(equal(floormod(size, factor), 0));
  }
  return conditions;
}

PrimFunc with_aligned_tensors(const PrimFunc& func, int64_t alignment, FunctionRef<bool(const Buffer&)> is_chosen) {
  std::unordered_set<const Node*> computed;  // the launch cannot check an address that the kernel works out
  for_each<Let>(func->body, [&](const Let& let, const Object&) { computed.insert(let.var.get()); });
  return change_buffers(func, [&](const Buffer& buffer, BufferNode& fields) {
    if (computed.contains(buffer->data.get()) || buffer->scope != Scope::Global || buffer->byte_offset % alignment != 0)
      return false;
    fields.alignment = alignment;
    return buffer->alignment < alignment && is_chosen(buffer);
  });
}

/// Specialises a function for the usual arguments: tensors and their rows start on a vector boundary, and run-time
/// sizes are positive and far from overflow. The launch checks this, and runs a version without the assumptions that
/// fail.
Pass passes::assume_aligned_arguments() {
  return {.name = "AssumeAlignedArguments",
          .summary = "specialises for aligned tensors and rows",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function(assume_aligned)};
}

}  // namespace tilec
