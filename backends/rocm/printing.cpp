#include "backends/rocm/printing.h"

#include <bit>

#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec::rocm {
namespace {

LineFormat format_of(const Call& applied) {
  LineFormat format;
  std::string_view rest = applied.args[0].as<StringImm>()->value;
  for (const Expr& value : std::span(applied.args).subspan(1)) {
    const size_t hole = std::min(rest.find("{}"), rest.size());
    format.texts.emplace_back(rest.substr(0, hole));
    rest.remove_prefix(std::min(hole + 2, rest.size()));
    const DType dtype = value.dtype();
    format.values.push_back(is_float(dtype) ? DType::Float64 : is_signed_int(dtype) ? DType::Int64 : DType::UInt64);
  }
  format.texts.push_back(std::string(rest) + "\n");
  return format;
}

std::string shown(DType dtype, uint64_t word) {
  if (dtype == DType::Float64) return fmt::format("{:f}", std::bit_cast<double>(word));
  return dtype == DType::Int64 ? std::to_string(static_cast<int64_t>(word)) : std::to_string(word);
}

}  // namespace

std::vector<LineFormat> line_formats(const Stmt& kernel) {
  std::vector<LineFormat> formats;
  for_each<Call>(kernel, [&](const Call& applied, const Object&) {
    if (applied.op->name == "print_line" && std::ranges::count(formats, format_of(applied)) == 0)
      formats.push_back(format_of(applied));
  });
  return formats;
}

std::string emit_print(const Call& applied, const std::vector<LineFormat>& formats, CEmitter& out) {
  out.helper(kLogName, fmt::format(R"(extern "C" {{
__device__ unsigned long long {0}[{1}];
}}

template <class... Words>
__device__ void tl_print(Words... words) {{
  const unsigned long long count = sizeof...(words);
  unsigned long long at = {2} + __scoped_atomic_fetch_add({0}, count, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  if (at + count <= {1}) {{
    (({0}[at++] = words), ...);
  }} else {{
    if (at < {1}) {0}[at] = 0;
    __scoped_atomic_fetch_add({0} + 1, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  }}
}})",
                                   kLogName, kLogWords, kLogHeaderWords));
  const auto format = std::ranges::find(formats, format_of(applied));
  std::vector<std::string> words{fmt::format("{}ull", format - formats.begin() + 1)};
  for (size_t n = 0; n < format->values.size(); ++n)
    words.push_back(
        out.reinterpret(format->values[n], DType::UInt64, out.expr(cast(format->values[n], applied.args[n + 1]))));
  return fmt::format("tl_print({})", comma_separated(words));
}

std::string text_of_log(std::span<const uint64_t> log, const std::vector<LineFormat>& formats) {
  std::string text;
  const uint64_t end = std::min<uint64_t>(kLogHeaderWords + log[0], log.size());
  for (uint64_t at = kLogHeaderWords; at < end && log[at] - 1 < formats.size();) {
    const LineFormat& format = formats[log[at++] - 1];
    for (size_t n = 0; n < format.values.size() && at < end; ++n)
      text += format.texts[n] + shown(format.values[n], log[at++]);
    text += format.texts.back();
  }
  return log[1] == 0 ? text : text + fmt::format("({} more lines did not fit)\n", log[1]);
}

std::string c_line_printer(const std::string& name, const std::vector<LineFormat>& formats) {
  std::string source = fmt::format("\nstatic int {}(int format, const uint64_t* values) {{\n", name);
  for (size_t number = 0; number < formats.size(); ++number) {
    const auto& [texts, values] = formats[number];
    std::string pattern;
    std::string arguments;
    for (size_t n = 0; n < values.size(); ++n) {
      pattern += values[n] == DType::Float64 ? "%s%f" : values[n] == DType::Int64 ? "%s%lld" : "%s%llu";
      arguments +=
          fmt::format(values[n] == DType::Float64
                          ? fmt::runtime("{}, ((const union {{ uint64_t bits; double real; }}){{values[{}]}}).real, ")
                          : fmt::runtime("{}, (long long)values[{}], "),
                      c_string(texts[n]), n);
    }
    source += fmt::format("  if (format == {}) return printf(\"{}%s\", {}{}), {};\n", number + 1, pattern, arguments,
                          c_string(texts.back()), values.size());
  }
  return source + "  return 0;\n}\n";
}

}  // namespace tilec::rocm
