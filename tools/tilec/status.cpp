#include <fmt/core.h>

#include "tilec/driver/compile.h"
#include "tools/tilec/options.h"

namespace tilec::cli {
namespace {

ExitStatus report(ExitStatus status, std::string_view prefix, const std::exception& failure) {
  std::fflush(stdout);
  std::fputs(fmt::format("{}{}\n", prefix, failure.what()).c_str(), stderr);
  return status;
}

}  // namespace

ExitStatus run_guarded(int argc, const char* const* argv, const Host& host) {
  try {
    const ExitStatus status = dispatch_command_line(argc, argv, host);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw Diagnostic({}, "cannot write to standard output");
    return status;
  } catch (const Diagnostic& failure) {
    return report(kBadInput, "", failure);
  } catch (const UsageError& failure) {
    return report(kWrongUsage, "error: ", failure);
  } catch (const Fault& failure) {
    return report(kFound, "", failure);
  } catch (const Inconclusive& failure) {
    return report(kUndecided, "", failure);
  } catch (const Unavailable& failure) {
    return report(kUnavailable, "unavailable: ", failure);
  } catch (const std::bad_alloc& failure) {
    return report(kBadInput, "error: out of memory: ", failure);
  } catch (const std::exception& failure) {
    return report(kInternalError, "internal error: ", failure);
  }
}

std::string version_text() {
  initialize();
  std::string text = "tilec " TILEC_VERSION;
  for (const Backend* backend : all_backends()) {
    try {
      const std::string model = backend->open_device()->model();
      text += fmt::format("\n{}: runs here, as {}", backend->kind(), backend->target("").str());
      if (!model.empty()) text += fmt::format(" ({})", model);
    } catch (const Unavailable& missing) {
      text += fmt::format("\n{}: does not run here ({})", backend->kind(), missing.what());
    }
  }
  return text;
}

}  // namespace tilec::cli
