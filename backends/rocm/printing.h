#pragma once

#include "backends/common/c_emitter.h"

// T.print without ROCm's device library. A kernel appends its lines to a log in the code object, which its launcher
// reads afterwards. The log's first word counts the words asked for, and its second the lines that found no room. A
// line is the number of its format, from 1, and then a word for each value. A 0 in its place ends the log early.

namespace tilec::rocm {

inline constexpr const char* kLogName = "tl_log";
inline constexpr int64_t kLogWords = 1 << 17;
inline constexpr int64_t kLogHeaderWords = 2;

struct LineFormat {
  std::vector<std::string> texts;  ///< before each value, and after the last
  std::vector<DType> values;       ///< each Float64, Int64 or UInt64

  bool operator==(const LineFormat&) const = default;
};

/// Those of a kernel's lines, each once.
std::vector<LineFormat> line_formats(const Stmt& kernel);

std::string emit_print(const Call& applied, const std::vector<LineFormat>& formats, CEmitter& out);

std::string text_of_log(std::span<const uint64_t> log, const std::vector<LineFormat>& formats);

/// The same in C: `static int NAME(int format, const uint64_t* values)` prints one line, and gives its number of
/// values.
std::string c_line_printer(const std::string& name, const std::vector<LineFormat>& formats);

}  // namespace tilec::rocm
