#include <fmt/core.h>

#include "src/cost/json_places.h"
#include "tools/tilec/profile.h"

namespace tilec::cli {
namespace {

using Json = nlohmann::json;

constexpr const char* kKinds[] = {"end", "work", "issue", "wait"};

const char* kind_of(const TimedStep& step) { return kKinds[static_cast<size_t>(step.kind)]; }

/// "line 24: wait in wait_wgmma"
std::string name_of(const TimedStep& step) {
  const int first = step.first.line();
  const int last = step.last.line();
  const std::string lines = !step.first     ? ""
                            : first == last ? fmt::format("line {}: ", first)
                                            : fmt::format("lines {}-{}: ", first, last);
  return lines + kind_of(step) + (step.kind == TimedStep::Kind::Wait ? " in " : step.op.empty() ? "" : " ") + step.op;
}

std::string name_of(const Profile::Role& role) {
  return fmt::format("{}, threads {}-{}", role.function, role.first_thread, role.last_thread);
}

double total_of(const Profile& profile, double Explanation::Launch::* figure) {
  double total = 0;
  for (const Explanation::Launch& launch : profile.explanation.launches)
    total += launch.*figure * static_cast<double>(launch.repeats);
  return total;
}

std::string render_times(const Profile& profile) {
  if (profile.microseconds == 0) return "The simulator takes no times. Its clock ticks once for each step of a warp.\n";
  const double time = profile.microseconds;
  const double roofline = total_of(profile, &Explanation::Launch::roofline_microseconds);
  const double bytes = total_of(profile, &Explanation::Launch::memory_bytes);
  std::string text = fmt::format("{:.1f} us{}{}: {:.3g} TFLOP/s in gemms", time, profile.device.empty() ? "" : " on ",
                                 profile.device, total_of(profile, &Explanation::Launch::gemm_operations) / time / 1e6);
  text += bytes > 0 ? fmt::format(", {:.3g} TB/s of memory\n", bytes / time / 1e6) : "\n";
  if (roofline > 0)
    text += fmt::format("That is {:.0f}% of the roofline of {}, {:.1f} us.\n", 100 * roofline / time,
                        profile.explanation.hardware, roofline);
  if (profile.timed_microseconds == 0) return text + fmt::format("{} has no timeline.\n", profile.explanation.target);
  return text + fmt::format("Reading the clock for the timeline changes the time by {:+.1f}%.\n",
                            100 * (profile.timed_microseconds / time - 1));
}

std::string render_role(const Profile& profile, const Profile::Role& role) {
  struct Sum {
    std::string name;
    int64_t cycles = 0;
    int64_t count = 0;
  };
  std::vector<Sum> sums;
  std::map<std::string, size_t> places;
  int64_t total = 1;
  for (const Profile::Event& event : role.events) {
    const auto [place, is_new] = places.try_emplace(name_of(profile.steps[event.step]), sums.size());
    Sum& sum = is_new ? sums.emplace_back(Sum{place->first}) : sums[place->second];
    sum.cycles += event.cycles;
    ++sum.count;
    total += event.cycles;
  }
  std::string text =
      fmt::format("\n{}: {} cycles{}\n", name_of(role), total - 1, role.is_cut ? ", until the log was full" : "");
  for (const auto& [name, cycles, count] : sums)
    text += fmt::format("  {:3.0f}%  {:5} x {:6}  {}\n",
                        100.0 * static_cast<double>(cycles) / static_cast<double>(total), count, cycles / count, name);
  return text;
}

}  // namespace

std::string render_text(const Profile& profile) {
  std::string text = render_times(profile);
  for (const Profile::Role& role : profile.roles) text += render_role(profile, role);
  return text;
}

std::string render_json(const Profile& profile) {
  Json events = Json::array();
  for (size_t row = 0; row < profile.roles.size(); ++row) {
    const Profile::Role& role = profile.roles[row];
    events.push_back(
        {{"ph", "M"}, {"name", "thread_name"}, {"pid", 1}, {"tid", row + 1}, {"args", {{"name", name_of(role)}}}});
    for (const Profile::Event& event : role.events) {
      const TimedStep& step = profile.steps[event.step];
      events.push_back({{"ph", "X"},
                        {"name", name_of(step)},
                        {"cat", kind_of(step)},
                        {"pid", 1},
                        {"tid", row + 1},
                        {"ts", static_cast<double>(event.start) / profile.cycles_per_microsecond},
                        {"dur", static_cast<double>(event.cycles) / profile.cycles_per_microsecond},
                        {"args", {{"cycles", event.cycles}, {"place", place_json(step.first)}}}});
    }
  }
  return dump_json({{"traceEvents", events},
                    {"displayTimeUnit", "ns"},
                    {"otherData",
                     {{"summary", render_times(profile)},
                      {"device", profile.device},
                      {"microseconds", profile.microseconds},
                      {"timed_microseconds", profile.timed_microseconds},
                      {"roofline_microseconds", total_of(profile, &Explanation::Launch::roofline_microseconds)}}}});
}

}  // namespace tilec::cli
