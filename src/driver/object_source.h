#pragma once

#include "tilec/ir/target.h"
#include "tilec/runtime/launch_plan.h"

// The parts of an ahead-of-time object that are the same for all targets, as C. See "src/runtime/host_code.h".

namespace tilec {

/// What the C function takes before its stream: the kernel's parameters, and then the run-time sizes.
std::vector<Parameter> c_parameters(std::vector<Parameter> parameters);

/// The header that declares `function`.
std::string c_header(const std::string& function, const std::vector<Parameter>& parameters, const Target& target);

/// The helpers that the functions below need. They follow the back end's runtime.
std::string c_helpers();

/// A function called `prefix` that runs a plan through the launchers `prefix_N`.
std::string c_plan(const LaunchPlan& plan, const std::string& prefix);

/// The public functions. A call checks its arguments, and runs the first of `plans` whose assumptions they meet.
std::string c_entry(const std::string& function, const std::vector<Parameter>& parameters,
                    const std::vector<std::string>& plans);

}  // namespace tilec
