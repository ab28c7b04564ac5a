#pragma once

#include <optional>

#include "tilec/ir/op.h"

// Which lane a shuffle reads, for targets that move the value in some other way.

namespace tilec {

inline bool is_shuffle(const Object& node) { return is_call_with(node, Trait::Shuffles); }

/// The constant by which a shuffle flips the bits of each lane's number, if that is all it does.
std::optional<int64_t> butterfly_mask(const Call& shuffle);
/// The thread that `thread` reads in a shuffle. Both may be counted from any multiple of the shuffle's width.
Expr source_lane(const Call& shuffle, const Expr& thread);

}  // namespace tilec
