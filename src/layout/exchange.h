#pragma once

#include <optional>
#include <vector>

#include "tilec/layout/fragment_layout.h"

namespace tilec {

/// Registers of the destination that every thread fills from one and the same lane, though not all from the same one.
struct ExchangeRound {
  struct Move {
    int64_t destination;
    std::vector<int64_t> sources;  ///< several if it depends on the thread which register holds the element
  };

  bool stays_in_thread = false;
  std::vector<Move> moves;
  std::vector<int64_t> sources;  ///< of all the moves, in order
};

/// How the lanes of each warp turn a tile from one layout to another. Of the replicas of an element, a thread takes the
/// one whose replica digits are its own. Nothing if that lies in another warp, or if a layout has padding.
std::optional<std::vector<ExchangeRound>> exchange_within_warps(const FragmentLayout& from, const FragmentLayout& to,
                                                                int64_t warp_size);

}  // namespace tilec
