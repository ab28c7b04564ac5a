#include "passes/schedule/stage_loads.h"

#include "passes/arena.h"
#include "passes/build.h"
#include "passes/layout/placement.h"
#include "passes/schedule/foresight.h"
#include "passes/schedule/survey.h"
#include "passes/site_rewriter.h"
#include "src/analysis/accesses.h"
#include "src/layout/algebra.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// The new tiles' rings may take one part in so many of the shared memory that is left.
constexpr int64_t kShareOfRoom = 2;

class LoadStager final : public SiteRewriter {
 public:
  using SiteRewriter::SiteRewriter;

 private:
  Stmt rewrite(const Stmt& stmt) override {
    if (stmt.kind() == NodeKind::Copy && loop_ != nullptr) return stage(stmt);
    const auto* serial = stmt.as<For>();
    if (launch() == nullptr || (serial == nullptr && stmt.kind() != NodeKind::While))
      return is_tile_op(stmt.kind()) ? stmt : rewrite_children(stmt);
    // With nothing but registers and tensors in a loop, the toolchain unrolls it and does better.
    const auto is_in_shared = [](const Access& access) { return is_shared(access.buffer->scope); };
    const bool is_pipelined = serial != nullptr && serial->num_stages >= 2 && !jumps_out(serial->body) &&
                              std::ranges::any_of(accesses_of(stmt), is_in_shared);
    const For* outer = std::exchange(loop_, is_pipelined ? serial : nullptr);
    Stmt result = rewrite_children(stmt);
    loop_ = outer;
    return result;
  }

  Stmt stage(const Stmt& stmt) {
    Copy copy = *stmt.as<Copy>();
    const Buffer tensor = copy.src->buffer;
    const Buffer& dst = copy.dst->buffer;
    const bool is_indirect = dst->scope == Scope::Fragment || (is_shared(dst->scope) && dst->dtype != tensor->dtype);
    if (tensor->scope != Scope::Global || !is_indirect || copy.async || !copy.dispatch.empty() || !copy.loop_layout ||
        copy.loop_layout->rank() == 0 || may_diverge())
      return stmt;
    const std::vector<int64_t>& shape = copy.loop_layout->shape();
    const Buffer tile = shared_copy_of(temporary(dst->name, shape, tensor->dtype, Scope::Fragment));
    Copy in{.src = copy.src, .dst = whole(tile), .disable_tma = copy.disable_tma};
    in.loop_layout = spread(shape, group().count, 1, group().first);
    const Stmt fill(std::move(in), stmt.span());
    const int64_t stages = loop_->num_stages;
    const int64_t room = (context().target.max_shared_bytes - stages * plan_arena(*launch()).bytes) / kShareOfRoom;
    const Foresight ahead(*loop_);
    if (taken_ + stages * bytes_of(tile) > room || !ahead.reaches(stmt) || !ahead.knows(copy.src) ||
        Dispatcher::global().choose(through_engine(fill, {}), site()).variant == nullptr)
      return stmt;
    taken_ += stages * bytes_of(tile);
    copy.src = whole(tile);
    return with_default_span(seq({Alloc{tile}, fill, copy}), stmt.span());
  }

  const For* loop_ = nullptr;
  int64_t taken_ = 0;
};

}  // namespace

PrimFunc with_loads_staged(const PrimFunc& func, PassContext& context) { return LoadStager(context).run(func); }

}  // namespace tilec
