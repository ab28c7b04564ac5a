#include "src/builder/reducers.h"

#include <unordered_set>

#include "src/analysis/accesses.h"
#include "src/support/errors.h"

namespace tilec::T {
namespace {

bool is_update(const Access& access) {
  return access.buffer->scope == Scope::Fragment && access.site.kind() == NodeKind::Atomic;
}

}  // namespace

void refuse_partial_reads(const Stmt& so_far, const Buffer& reducer, const Span& finalizing) {
  bool is_partial = false;
  for (const Access& access : accesses_of(so_far)) {
    if (!access.buffer.same_as(reducer)) continue;
    if (is_partial && access.reads && !is_update(access)) {
      throw error(access.site.span(), "the reducer '{}' is read while it holds only partial results", reducer->name)
          .note(finalizing, "they are combined here");
    }
    if (access.writes) is_partial = is_update(access);
  }
}

void check_reducers(const Stmt& body, FunctionRef<bool(const Buffer&)> is_open) {
  std::unordered_set<const Node*> written;
  for (const Access& access : accesses_of(body)) {
    const bool is_first = access.writes && written.insert(access.storage()).second;
    if (!is_update(access)) continue;
    const std::string& name = access.buffer->name;
    if (is_first)
      throw error(access.site.span(), "'{}' is updated before T.reducer_init or T.fill has given it a value", name);
    if (is_open(access.buffer)) {
      throw error(access.site.span(), "the reducer '{}' is updated but never finalized", name)
          .help("call T.finalize_reducer after the last update");
    }
  }
}

}  // namespace tilec::T
