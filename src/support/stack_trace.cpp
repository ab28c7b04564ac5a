#include "src/support/stack_trace.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>

#include <cstdlib>
#include <memory>

#include <fmt/core.h>

namespace tilec {

std::vector<void*> capture_stack() {
  constexpr int kMostFrames = 24;
  std::vector<void*> frames(kMostFrames);
  frames.resize(backtrace(frames.data(), kMostFrames));
  if (!frames.empty()) frames.erase(frames.begin());
  return frames;
}

std::string demangle(const char* name) {
  const std::unique_ptr<char, void (*)(void*)> written(abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  return written ? written.get() : name;
}

std::string format_stack(const std::vector<void*>& frames) {
  std::string text;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    Dl_info place{};
    if (dladdr(*frame, &place) == 0) continue;
    const std::string_view file = place.dli_fname;
    const std::string function = place.dli_sname != nullptr ? demangle(place.dli_sname) : "";
    text += fmt::format("\n    {}+{:#x} {}", file.substr(file.rfind('/') + 1),
                        static_cast<char*>(*frame) - static_cast<char*>(place.dli_fbase), function);
  }
  return text;
}

}  // namespace tilec
