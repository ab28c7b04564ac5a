#pragma once

#include <deque>
#include <map>
#include <string>

#include "src/cost/sampler.h"
#include "tilec/pass/pass.h"

namespace tilec::cost {

/// What one block does at one place of the user's file, to one buffer or to none. Instructions and requests count once
/// for each warp that makes them.
struct Tally {
  Span span;
  Buffer buffer;  ///< a tensor as it was declared, a shared buffer, or null

  double instructions = 0;
  double lanes = 0;    ///< that are active, summed over those instructions
  double path = 0;     ///< the cycles that one warp takes for all that is counted here, if nothing holds it up
  double special = 0;  ///< the instructions that use the special-function unit
  double exact = 0;    ///< those that only make a function, or a division, exact
  double float64 = 0;  ///< those on float64
  double shuffles = 0;

  double requests = 0;
  double fewest_requests = 0;  ///< if every lane of each moved the most that it can
  double passes = 0;           ///< through the banks of shared memory, or cache lines of a tensor
  double least_passes = 0;

  double read_sectors = 0;
  double written_sectors = 0;
  double read_bytes = 0;  ///< that are wanted; the copy engine's count here too
  double written_bytes = 0;
  double engine_bytes = 0;
  double atomics = 0;         ///< of single lanes on a tensor
  double waits = 0;           ///< for loads from a tensor
  bool runs_ahead = false;    ///< whether the scheduler starts them early, so that the waits cost nothing
  bool is_split = false;      ///< whether a thread takes adjacent elements one at a time
  bool stalls_gemms = false;  ///< whether a lone block passes a fragment through it, between barriers
  Span loop;                  ///< the innermost one in which it waits

  /// Of a gemm.
  double products = 0;
  std::string variant;
  int64_t operand_bits = 0;
};

struct Census {
  std::deque<Tally> tallies;
  double most_trips = 1;  ///< of any loop's body that stays a loop
  bool has_guessed_trips = false;

  Tally& at(const Span& span, const Buffer& buffer);
  /// Makes it that of a block with so many times the work.
  void scale(double factor);
  double sum(double Tally::* count) const;

 private:
  std::map<std::tuple<const SourceFile*, int, std::string>, size_t> places_;
};

/// Adds the gemms and the copy engine's work of a launch in tile form.
void count_tiles(const Started& started, int64_t block, Census& census);

/// Adds all else, from the same launch in its final form. `tensors` are the function's buffers.
void count_threads(const Started& started, int64_t block, const BufferMap& tensors, const PassContext& context,
                   Census& census);

}  // namespace tilec::cost
