#pragma once

#include <map>

#include "tilec/debug/bisect.h"
#include "tilec/diff/trace.h"
#include "tilec/driver/explain.h"
#include "tilec/script/load.h"
#include "tools/tilec/options.h"

// What the subcommands share.

namespace tilec::cli {

/// The values of `--in`, by name.
using Inputs = std::map<std::string, Argument>;

/// Splits NAME=VALUE. `option` is for the message.
std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view option);

/// Loads the plug-ins and gives the target.
Target prepare(const Options& options);

/// The kernel, the defines and the folders of the command line.
LoadOptions load_options(const Options& options);

/// The best values in `--records`, which it prints. Nothing, and a warning, if there are none.
std::vector<std::pair<std::string, std::string>> recorded_defines(const Options& options, const Inputs& inputs);

/// Builds the chosen kernel and prints the front end's warnings.
Module load_kernel(const Options& options, const Target& target, const Inputs& inputs = {},
                   std::vector<std::string>* files_read = nullptr);

CompileOptions compile_options(const Options& options, const Target& target);

/// To the file of `-o`, or else to standard output.
void write_output(const Options& options, std::string_view content);

Inputs read_inputs(const Options& options);

/// One host argument for each parameter: as given, or else random or poisoned. An integer tensor that the kernel reads
/// must be given, unless there is a list of `placeholders` to add its name to.
Arguments make_arguments(const Kernel& kernel, const Inputs& inputs, uint64_t seed,
                         std::vector<std::string>* placeholders = nullptr);

/// The same for a module that is only going to be interpreted.
Arguments make_arguments(const Module& module, const Inputs& inputs, uint64_t seed,
                         std::vector<std::string>* placeholders = nullptr);

/// The scalars among the inputs, and the run-time sizes that their tensors give.
ExplainOptions explain_options(const Module& module, const Inputs& inputs);

/// A whole compilation, with its explanation and its source.
Trace explained_trace(const Module& module, const CompileOptions& options, const Inputs& inputs);

/// For CheckOptions::run_generated.
std::function<void(const Module&, const Arguments&)> generated_code_runner(const CompileOptions& options);

/// The lines that head a bisection's report.
std::string verdict_of(const Finding& finding);

}  // namespace tilec::cli
