#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "src/cost/json_places.h"
#include "tilec/cost/explanation.h"

namespace tilec {
namespace {

using Json = nlohmann::json;

constexpr int kVersion = 1;

/// "12.3 M" and the like, before a unit.
std::string scaled(double count) {
  const char* prefixes[] = {"", "k", "M", "G", "T", "P"};
  size_t prefix = 0;
  for (; count >= 999.5 && prefix + 1 < std::size(prefixes); ++prefix) count /= 1000;
  return fmt::format("{:.3g} {}", count, prefixes[prefix]);
}

std::string heading(const Span& span) {
  if (!span) return "the kernel";
  const std::string_view source = span.file()->line(span.line());
  return fmt::format("{}:{}: {}", span.file()->path(), span.line(),
                     source.substr(std::min(source.find_first_not_of(" \t"), source.size())));
}

std::string render_costs(const Explanation& explanation) {
  if (explanation.hardware.empty()) return fmt::format("Costs are not ranked: {} has no model.\n", explanation.target);
  if (explanation.costs.empty()) return fmt::format("No line costs much, by a model of {}.\n", explanation.hardware);
  std::string text = fmt::format("What costs most, by a model of {}:\n", explanation.hardware);
  for (size_t n = 0; n < explanation.costs.size(); ++n) {
    const Explanation::Cost& cost = explanation.costs[n];
    text += fmt::format("\n{}. {}, about {:.0f}% of the time\n   {}\n", n + 1, cost.kind, 100 * cost.share,
                        heading(cost.span));
    for (const Span& span : cost.also) text += fmt::format("   {}\n", heading(span));
    text += fmt::format("   why: {}\n   help: {}\n", cost.reason, cost.advice);
  }
  return text;
}

std::string render_launch(const Explanation::Launch& launch) {
  std::string text = fmt::format("\n{}: {} threads, {} bytes of shared memory, {} blocks{}\n", launch.name,
                                 launch.threads, launch.shared_bytes, launch.blocks,
                                 launch.repeats > 1 ? fmt::format(", {} times", launch.repeats) : "");
  if (launch.is_assembled) {
    text += fmt::format("    {} registers, {} bytes of stack, {} of spill stores and {} of spill loads\n",
                        launch.registers, launch.stack_bytes, launch.spill_store_bytes, launch.spill_load_bytes);
  } else if (launch.registers > 0) {
    text += fmt::format("    about {} registers; the assembler was not asked\n", launch.registers);
  }
  if (launch.loaded_bytes > 0)
    text += fmt::format("    moves {}B, of which {}B reach memory\n", scaled(launch.loaded_bytes),
                        scaled(std::min(launch.memory_bytes, launch.loaded_bytes)));
  if (launch.gemm_operations > 0) text += fmt::format("    does {}FLOP in gemms\n", scaled(launch.gemm_operations));
  if (launch.other_operations > 0)
    text += fmt::format("    does {}OP outside gemms\n", scaled(launch.other_operations));
  if (launch.bound.empty()) return text;
  return text + fmt::format(
                    "    {} resident on each multiprocessor, limited by {}\n    bound by {}: about {:.1f} us, against "
                    "a roofline of {:.1f} us\n",
                    launch.resident_blocks, launch.resident_limit, launch.bound, launch.microseconds,
                    launch.roofline_microseconds);
}

std::string describe(const Explanation::Traffic& traffic) {
  if (traffic.is_shared) {
    return fmt::format("bank conflicts add {:.0f} passes to a block's {:.0f} requests of '{}'",
                       traffic.units - traffic.least_units, traffic.requests, traffic.buffer);
  }
  return fmt::format("a block's {:.0f} requests of '{}' touch {:.0f} sectors, for the bytes of {:.0f}",
                     traffic.requests, traffic.buffer, traffic.units, traffic.least_units);
}

}  // namespace

std::vector<Explanation::Note> notes_with_traffic(const Explanation& explanation) {
  std::vector<Explanation::Note> notes = explanation.notes;
  for (const Explanation::Launch& launch : explanation.launches) {
    for (const Explanation::Traffic& traffic : launch.traffic) notes.push_back({traffic.span, "", describe(traffic)});
  }
  std::ranges::stable_sort(notes, {}, [](const Explanation::Note& note) {
    return std::pair(note.span ? note.span.file()->path() : "", note.span.line());
  });
  return notes;
}

std::string render_text(const Explanation& explanation) {
  std::string text = render_costs(explanation);
  for (const Explanation::Launch& launch : explanation.launches) text += render_launch(launch);
  for (const std::string& assumption : explanation.assumptions) text += fmt::format("note: {}\n", assumption);
  text += "\nLine by line:\n";
  std::string place;
  for (const Explanation::Note& note : notes_with_traffic(explanation)) {
    if (std::exchange(place, heading(note.span)) != heading(note.span)) text += place + '\n';
    text += fmt::format("    {}{}{}\n", note.pass, note.pass.empty() ? "" : ": ", note.text);
  }
  return text;
}

std::string render_json(const Explanation& explanation) {
  Json value = {{"format", "tilec-explanation"}, {"version", kVersion},
                {"target", explanation.target},  {"hardware", explanation.hardware},
                {"costs", Json::array()},        {"launches", Json::array()},
                {"notes", Json::array()},        {"assumptions", explanation.assumptions}};
  for (const Explanation::Cost& cost : explanation.costs) {
    Json also = Json::array();
    for (const Span& span : cost.also) also.push_back(place_json(span));
    value["costs"].push_back({{"kind", cost.kind},
                              {"share", cost.share},
                              {"place", place_json(cost.span)},
                              {"also", also},
                              {"reason", cost.reason},
                              {"advice", cost.advice}});
  }
  for (const Explanation::Launch& launch : explanation.launches) {
    Json traffic = Json::array();
    for (const Explanation::Traffic& each : launch.traffic) {
      traffic.push_back({{"place", place_json(each.span)},
                         {"buffer", each.buffer},
                         {"requests", each.requests},
                         {each.is_shared ? "passes" : "sectors", each.units},
                         {each.is_shared ? "least_passes" : "least_sectors", each.least_units}});
    }
    value["launches"].push_back({{"name", launch.name},
                                 {"repeats", launch.repeats},
                                 {"blocks", launch.blocks},
                                 {"threads", launch.threads},
                                 {"shared_bytes", launch.shared_bytes},
                                 {"assembled", launch.is_assembled},
                                 {"registers", launch.registers},
                                 {"stack_bytes", launch.stack_bytes},
                                 {"spill_store_bytes", launch.spill_store_bytes},
                                 {"spill_load_bytes", launch.spill_load_bytes},
                                 {"memory_bytes", launch.memory_bytes},
                                 {"loaded_bytes", launch.loaded_bytes},
                                 {"gemm_operations", launch.gemm_operations},
                                 {"other_operations", launch.other_operations},
                                 {"resident_blocks", launch.resident_blocks},
                                 {"resident_limit", launch.resident_limit},
                                 {"bound", launch.bound},
                                 {"microseconds", launch.microseconds},
                                 {"roofline_microseconds", launch.roofline_microseconds},
                                 {"traffic", traffic}});
  }
  for (const Explanation::Note& note : explanation.notes)
    value["notes"].push_back(
        {{"place", place_json(note.span)}, {"pass", note.pass}, {"text", note.text}, {"plan", note.is_plan}});
  return dump_json(value);
}

}  // namespace tilec
