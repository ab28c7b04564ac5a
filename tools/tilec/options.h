#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "src/support/platform.h"
#include "tilec/script/load.h"

namespace tilec::cli {

enum ExitStatus : uint8_t {
  kDone = 0,
  kBadInput = 1,
  kWrongUsage = 2,
  kFound = 3,
  kUndecided = 4,
  kUnavailable = 69,
  kInternalError = 70,
};

/// The program that the command runs in: its own, or Python.
struct Host {
  std::string name = "tilec";
  std::function<Loaded(const std::string& path, const LoadOptions& options)> load = load_file;
  /// A file that starts the same command again, for the tuner's workers.
  std::string executable = own_executable();
};

/// The command line as typed. Each subcommand reads the fields that it offers.
struct Options {
  Host host;

  // Which kernel.
  std::string file;
  std::string other_file;
  std::string kernel;
  std::vector<std::string> defines;
  std::vector<std::string> import_paths;
  std::string records;

  // How it is compiled.
  std::string target = "auto";
  std::vector<std::string> skip_passes;
  std::vector<std::string> insert_passes;
  std::vector<std::string> plugins;
  bool verify = false;
  bool no_cache = false;

  // How it is run.
  std::string engine = "native";
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  uint64_t seed = 0;
  int64_t max_steps = 0;
  bool check = false;
  bool bench = false;
  std::optional<double> rtol;
  std::optional<double> atol;

  // How it is tuned.
  std::vector<std::string> space;
  std::string shard = "0/1";
  int jobs = 0;
  double timeout_seconds = 60;
  std::string save;    ///< a worker saves the reference's results under this prefix
  std::string expect;  ///< or else finds them under this one

  // What is written.
  std::string emit = "source";
  std::string output;
  std::string function;
  std::string depfile;
  std::string passes;
  std::string report;
  bool list = false;
  bool json = false;
};

/// The subcommands, one to a file. Each returns an exit status or throws.
ExitStatus run_command(const Options& options);
ExitStatus compile_command(const Options& options);
ExitStatus opt_command(const Options& options);
ExitStatus diff_command(const Options& options);
ExitStatus bisect_command(const Options& options);
ExitStatus reduce_command(const Options& options);
ExitStatus explain_command(const Options& options);
ExitStatus profile_command(const Options& options);
ExitStatus lsp_command(const Options& options);
ExitStatus tune_command(const Options& options);
ExitStatus tune_worker_command(const Options& options);

/// Parses the command line and calls the subcommand that it names.
ExitStatus dispatch_command_line(int argc, const char* const* argv, const Host& host);
/// The same, with each failure printed and turned into its status.
ExitStatus run_guarded(int argc, const char* const* argv, const Host& host = {});

/// The version, and each back end with whether it can run here.
std::string version_text();

}  // namespace tilec::cli
