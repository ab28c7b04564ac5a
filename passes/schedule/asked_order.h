#pragma once

#include <unordered_map>

#include "passes/schedule/step_order.h"
#include "tilec/ir/builder.h"

// The `order`, `stage` and `group` of a T.Pipelined loop.

namespace tilec {

/// A place for each statement of a loop's body.
using AskedPlaces = std::vector<T::StepPlace>;

/// By the variable of each loop that has marks. The places are for the body without its marks.
std::unordered_map<const Node*, AskedPlaces> asked_places_in(const Stmt& root);

struct AskedOrder {
  std::vector<Placement> placements;
  std::string obstacle;  ///< why the order cannot be followed, or empty
};

AskedOrder follow_asked_order(const OrderRequest& request, const AskedPlaces& places);

}  // namespace tilec
