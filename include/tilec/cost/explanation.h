#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tilec/support/span.h"

namespace tilec {

/// Why a kernel is as fast as it is, as plain data. docs/slow.md describes the model behind it.
struct Explanation {
  /// One kind of loss.
  struct Cost {
    std::string kind;  ///< such as "bank-conflicts"
    double share = 0;  ///< of the call's time that the model would save without it
    Span span;         ///< where most of it is
    std::vector<Span> also;
    std::string reason;
    std::string advice;
  };

  /// The requests that one line makes of one buffer in one typical block. Each is that of a warp.
  struct Traffic {
    Span span;
    std::string buffer;
    bool is_shared = false;
    double requests = 0;
    double units = 0;  ///< passes through the banks, or sectors of 32 bytes
    double least_units = 0;
  };

  struct Launch {
    std::string name;
    int64_t repeats = 1;  ///< in one call
    int64_t blocks = 0;
    int64_t threads = 0;
    int64_t shared_bytes = 0;

    /// For each thread. They are estimates unless the vendor's assembler gave them.
    bool is_assembled = false;
    int64_t registers = 0;
    int64_t stack_bytes = 0;
    int64_t spill_store_bytes = 0;
    int64_t spill_load_bytes = 0;

    double memory_bytes = 0;  ///< what must come from, or go to, the device's memory
    double loaded_bytes = 0;  ///< what the blocks read and write, with the cache's help
    double gemm_operations = 0;
    double other_operations = 0;
    std::vector<Traffic> traffic;

    /// These need a model of the hardware.
    int64_t resident_blocks = 0;  ///< on one processor
    std::string resident_limit;
    std::string bound;
    double microseconds = 0;
    double roofline_microseconds = 0;  ///< of its memory or its gemms alone
  };

  /// What a pass said of a line, or the layout of a fragment.
  struct Note {
    Span span;
    std::string pass;
    std::string text;
    bool is_plan = false;  ///< part of the schedule
    std::string fragment;  ///< whose layout this is
  };

  std::string target;
  std::string hardware;     ///< empty if there is no model of any, and so no costs
  std::vector<Cost> costs;  ///< the largest first
  std::vector<Launch> launches;
  std::vector<Note> notes;  ///< by file and line
  std::vector<std::string> assumptions;
};

/// The notes, with one more in its place for each entry of each launch's traffic.
std::vector<Explanation::Note> notes_with_traffic(const Explanation& explanation);

/// What `tilec explain` prints.
std::string render_text(const Explanation& explanation);
/// The same in the versioned format of docs/slow.md.
std::string render_json(const Explanation& explanation);

}  // namespace tilec
