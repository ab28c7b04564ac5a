#pragma once

#include "src/cost/model.h"
#include "tilec/cost/explanation.h"

namespace tilec::cost {

/// One launch, and all that is known of why it is as it is.
struct Subject {
  const Started& started;
  const Workload& workload;
  const Explanation::Launch& facts;
  const Hardware& hardware;
  const std::vector<Remark>& remarks;
};

/// Tries the launch without each kind of loss in turn. A `share` here is the microseconds that this saves.
std::vector<Explanation::Cost> find_losses(const Subject& subject);

bool is_same_line(const Span& a, const Span& b);

}  // namespace tilec::cost
