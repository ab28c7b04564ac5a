#include "backends/webgpu/profile.h"

#include <bit>
#include <charconv>

#include "src/support/errors.h"

namespace tilec::webgpu {
namespace {

/// The language's shuffles span this many threads, whatever the adapter's subgroups are.
constexpr int64_t kWarpSize = 32;
constexpr int64_t kTypicalCores = 16;
constexpr int64_t kLargestNumber = 1 << 20;

constexpr std::pair<std::string_view, int64_t Profile::*> kNumbers[] = {{"subgroups", &Profile::subgroup},
                                                                        {"shared", &Profile::shared_bytes},
                                                                        {"threads", &Profile::threads},
                                                                        {"bindings", &Profile::bindings}};

bool apply_word(std::string_view word, Profile& profile) {
  if (word == "core") std::tie(profile.shared_bytes, profile.threads, profile.bindings) = std::tuple(16384, 256, 8);
  if (word == "f16") profile.has_f16 = true;
  if (word == "core" || word == "f16" || word == "portable") return true;
  for (const auto& [name, field] : kNumbers) {
    if (!word.starts_with(name)) continue;
    const char* const end = word.data() + word.size();
    const auto [stop, failure] = std::from_chars(word.data() + name.size(), end, profile.*field);
    return failure == std::errc() && stop == end && profile.*field >= 1 && profile.*field <= kLargestNumber &&
           std::has_single_bit(static_cast<uint64_t>(profile.subgroup));
  }
  return false;
}

}  // namespace

Profile Profile::parse(std::string_view arch) {
  Profile profile;
  for (size_t start = 0, end = 0; end < arch.size(); start = end + 1) {
    end = std::min(arch.find('+', start), arch.size());
    if (apply_word(arch.substr(start, end - start), profile)) continue;
    throw UsageError(
        fmt::format("'{}' is not a part of a webgpu target; join with + any of portable, core, f16, "
                    "subgroups32, shared32768, threads1024 and bindings16, whose numbers may be others",
                    arch.substr(start, end - start)));
  }
  profile.subgroup = std::min(profile.subgroup, kWarpSize);
  return profile;
}

Target Profile::target() const {
  std::string arch = has_f16 ? "+f16" : "";
  for (const auto& [name, field] : kNumbers) {
    if (this->*field != Profile().*field) arch += fmt::format("+{}{}", name, this->*field);
  }
  return {.kind = "webgpu",
          .arch = arch.empty() ? "portable" : arch.substr(1),
          .warp_size = kWarpSize,
          .max_threads = threads,
          .max_shared_bytes = shared_bytes,
          .processors = kTypicalCores,
          .features = {"immediate copies"}};
}

}  // namespace tilec::webgpu
