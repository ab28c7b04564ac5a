#pragma once

#include <span>

#include "tilec/ir/module.h"

namespace tilec::testing {

/// A kind of mistake that a pass might make.
struct Mutation {
  const char* name;
  /// What a node within `launch` wrongly becomes, or null if the mistake does not apply to it.
  Object (*change)(const Object& node, const Launch& launch);
};

std::span<const Mutation> all_mutations();

/// The module with the mistake made at the place that `choice` picks among those that it applies to. Null if none.
Module mutate(const Module& module, const Mutation& mutation, uint64_t choice);

}  // namespace tilec::testing
