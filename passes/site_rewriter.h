#pragma once

#include "src/analysis/scoped_rewriter.h"
#include "tilec/dispatch/dispatcher.h"

namespace tilec {

/// The base of rewrites that consult the dispatcher.
class SiteRewriter : public ScopedRewriter {
 public:
  explicit SiteRewriter(PassContext& context) : context_(context) {}

 protected:
  PassContext& context() { return context_; }

  /// The site of the statement being rewritten.
  Site site() {
    const ThreadRange threads = group();
    Site here{.context = context_, .first_thread = threads.first, .thread_count = threads.count, .facts = &facts()};
    if (launch() != nullptr) here.thread = launch()->thread_var;
    if (threads.count == 1) {
      here.scope = ExecScope::Thread;
    } else if (threads.count < launch()->threads) {
      here.scope = threads.count <= context_.target.warp_size ? ExecScope::Warp : ExecScope::Warpgroup;
    }
    return here;
  }

 private:
  PassContext& context_;
};

}  // namespace tilec
