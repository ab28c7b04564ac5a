// The only file that includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>

#include "tools/tilec/options.h"

namespace tilec::cli {
namespace {

constexpr const char* kOverview = R"(Examples:
  tilec run matmul.py -D M=1024 -D N=1024 -D K=1024 --bench
  tilec compile matmul.py -D M=1024 -D N=1024 -D K=1024 --target cuda:sm_80 --emit source
  TILELANG_PASS_DIFF=both tilec compile softmax.py --emit lowered

Exit status: 0 done, 1 bad input, 2 wrong usage, 3 a check found something, 4 a check could not decide,
69 a device or toolchain is missing, 70 internal error.)";

constexpr const char* kRunExamples = R"(Examples:
  tilec run add.py --in A=a.npy --in B=b.npy --out C=c.npy
  tilec run matmul.py -D M=256 -D N=256 -D K=256 --target cuda:sm_80 --engine sim --check)";

constexpr const char* kCompileExamples = R"(Examples:
  tilec compile softmax.py --emit ir -o softmax.tir
  tilec compile softmax.py --target cuda:sm_90a --emit binary -o softmax.cubin
  tilec compile matmul.py -D M=512 -D N=512 -D K=512 --target cpu:avx2 --emit object -o matmul.o    # and matmul.h
  tilec compile softmax.py --target webgpu --emit module -o softmax.js    # and softmax.d.ts)";

constexpr const char* kTuneExamples = R"(Examples:
  tilec tune matmul.py -D M=1024 -D N=1024 -D K=1024 -S block_M=64,128 -S block_K=32,64 --records matmul.jsonl
  tilec run matmul.py -D M=1024 -D N=1024 -D K=1024 --records matmul.jsonl --bench)";

constexpr const char* kOptExamples = R"(Examples:
  tilec opt --list
  tilec opt kernel.tir --passes 'Simplify,ThreadSync(shared)' --target cuda:sm_80)";

/// An option that takes one value each time, and may be repeated.
void add_repeated(CLI::App& app, const std::string& flag, std::vector<std::string>& values, const std::string& form,
                  const std::string& help) {
  app.add_option(flag, values, help)->type_name(form)->allow_extra_args(false);
}

void add_kernel_options(CLI::App& app, Options& options) {
  app.add_option("FILE", options.file, "A TileLang .py file, printed IR, or IR as .json");
  app.add_option("--kernel", options.kernel, "The function or factory, if the file has several")->type_name("NAME");
  add_repeated(app, "-D", options.defines, "NAME=VALUE", "A compile-time value, as a Python expression");
  add_repeated(app, "-I", options.import_paths, "DIR", "A folder in which to look for imports");
  app.add_option("--target", options.target, "auto, cpu, cuda[:sm_80], rocm[:gfx942], metal or webgpu[:core]")
      ->type_name("TARGET");
  add_repeated(app, "--plugin", options.plugins, "LIB.so", "Load passes, variants or a back end");
}

void add_pipeline_options(CLI::App& app, Options& options) {
  add_repeated(app, "--skip-pass", options.skip_passes, "NAME", "Leave out an optimisation, or ThreadSync");
  add_repeated(app, "--insert-pass", options.insert_passes, "NAME@AFTER", "Put a pass into the pipeline");
  app.add_flag("--verify", options.verify, "Run the verifier after each pass");
  app.add_flag("--no-cache", options.no_cache, "Ignore the kernel cache and the toolchain's own");
}

void add_records_option(CLI::App& app, Options& options) {
  app.add_option("--records", options.records, "Use the best values that tilec tune has recorded")->type_name("FILE");
}

void add_launch_options(CLI::App& app, Options& options) {
  add_repeated(app, "--in", options.inputs, "P=X", "Parameter P from a .npy file, or a scalar");
  app.add_option("--seed", options.seed, "The seed of the float inputs that are not given");
  app.add_option("--max-steps", options.max_steps, "Give up interpreting after this much work");
  app.add_option("--rtol", options.rtol, "The relative tolerance of comparisons")->check(CLI::NonNegativeNumber);
  app.add_option("--atol", options.atol, "The absolute tolerance of comparisons")->check(CLI::NonNegativeNumber);
}

CLI::App* add_run(CLI::App& parent, Options& options) {
  CLI::App& app = *parent.add_subcommand("run", "Compile and run a kernel, and summarise its outputs");
  add_kernel_options(app, options);
  app.get_option("FILE")->required();
  app.add_option("--engine", options.engine, "The device, the final IR interpreted, or the tile form interpreted")
      ->check(CLI::IsMember({"native", "sim", "ref"}));
  add_launch_options(app, options);
  add_repeated(app, "--out", options.outputs, "P=X.npy", "Save parameter P after the run");
  app.add_flag("--check", options.check, "Compare the result with that of --engine ref");
  app.add_flag("--bench", options.bench, "Time the kernel");
  add_records_option(app, options);
  add_pipeline_options(app, options);
  return app.footer(kRunExamples);
}

CLI::App* add_compile(CLI::App& parent, Options& options) {
  CLI::App& app = *parent.add_subcommand("compile", "Compile a kernel and write one of its forms");
  add_kernel_options(app, options);
  app.get_option("FILE")->required();
  app.add_option("--emit", options.emit, "What to write; source by default")
      ->check(CLI::IsMember({"ir", "lowered", "json", "source", "plan", "asm", "binary", "object", "module"}));
  app.add_option("-o,--output", options.output, "Where to write; text goes to standard output by default");
  app.add_option("--name", options.function, "The name of an object's C function; the kernel's by default");
  app.add_option("--depfile", options.depfile, "Write a Make rule that names the files read")->type_name("FILE");
  add_records_option(app, options);
  add_pipeline_options(app, options);
  return app.footer(kCompileExamples);
}

CLI::App* add_tune(CLI::App& parent, Options& options) {
  CLI::App& app =
      *parent.add_subcommand("tune", "Check and time combinations of compile-time values, and name the best");
  add_kernel_options(app, options);
  app.get_option("FILE")->required();
  add_repeated(app, "-S", options.space, "NAME=V1,V2,...", "The values to try for one name");
  app.get_option("-S")->required();
  app.add_option("--records", options.records, "Append each trial here, and skip those that it has")->type_name("FILE");
  app.add_option("--shard", options.shard, "Try only part I of N, counted from 0 or from 1")->type_name("I/N");
  app.add_option("-j,--jobs", options.jobs, "How many candidates compile at once")->check(CLI::Range(1, 256));
  app.add_option("--timeout", options.timeout_seconds,
                 "Seconds for a candidate to compile, and again to run; 60 by default");
  add_launch_options(app, options);
  add_pipeline_options(app, options);
  return app.footer(kTuneExamples);
}

CLI::App* add_tune_worker(CLI::App& parent, Options& options) {
  CLI::App& app = *parent.add_subcommand("tune-worker", "One process of tilec tune")->group("");
  add_kernel_options(app, options);
  app.add_option("--save", options.save);
  app.add_option("--expect", options.expect);
  add_launch_options(app, options);
  add_pipeline_options(app, options);
  return &app;
}

CLI::App* add_opt(CLI::App& parent, Options& options) {
  CLI::App& app = *parent.add_subcommand("opt", "Run chosen passes and print the IR");
  add_kernel_options(app, options);
  app.add_option("--passes", options.passes, "The passes, in order")->type_name("A,B(arg),...");
  app.add_flag("--list", options.list, "List the passes");
  app.add_option("-o,--output", options.output, "Where to write; standard output by default");
  return app.footer(kOptExamples);
}

CLI::App* add_diff(CLI::App& parent, Options& options) {
  CLI::App& app = *parent.add_subcommand("diff", "Compare two programs structurally, and show where they first differ");
  add_kernel_options(app, options);
  app.get_option("FILE")->required();
  app.add_option("OTHER", options.other_file, "The file to compare it with")->required();
  return app.footer("Example:\n  tilec diff before.tir after.json");
}

/// A subcommand that runs the stages of a compilation on the interpreter.
CLI::App* add_debugger(CLI::App& parent, Options& options, const std::string& name, const std::string& purpose) {
  CLI::App& app = *parent.add_subcommand(name, purpose);
  add_kernel_options(app, options);
  app.get_option("FILE")->required();
  add_launch_options(app, options);
  add_pipeline_options(app, options);
  const bool writes_file = name == "reduce";
  if (writes_file) app.add_option("-o,--output", options.output, "Where to write the reduced IR")->required();
  return app.footer("Example:\n  tilec " + name + " matmul.py -D M=128 -D N=128 -D K=128 --target cuda:sm_90a" +
                    (writes_file ? " -o small.tir" : ""));
}

CLI::App* add_speed_debugger(CLI::App& parent, Options& options, const std::string& name, const std::string& purpose) {
  CLI::App* app = add_debugger(parent, options, name, purpose);
  app->add_flag("--json", options.json, "Print the same as data");
  app->add_option("--report", options.report, "Also write it, with what each pass did, as a page")
      ->type_name("FILE.html");
  add_records_option(*app, options);
  return app;
}

CLI::App* add_profile(CLI::App& parent, Options& options) {
  CLI::App* app = add_speed_debugger(parent, options, "profile", "Time a kernel, and each step and wait of its warps");
  app->add_option("--engine", options.engine, "The device, or the simulator, which shows only the order of steps")
      ->check(CLI::IsMember({"native", "sim"}));
  app->add_option("-o,--output", options.output, "Write the timeline for Perfetto")->type_name("FILE.json");
  return app;
}

CLI::App* add_lsp(CLI::App& parent, Options& options) {
  CLI::App& app = *parent.add_subcommand("lsp", "Serve an editor, on standard input and output");
  add_repeated(app, "-D", options.defines, "NAME=VALUE", "A value for each kernel that has that name");
  add_repeated(app, "-I", options.import_paths, "DIR", "A folder in which to look for imports");
  app.add_option("--target", options.target, "cuda:sm_90a if there is no GPU")->type_name("TARGET");
  app.add_flag("--stdio")->description("Has no effect; some editors pass it");
  return &app;
}

}  // namespace

ExitStatus dispatch_command_line(int argc, const char* const* argv, const Host& host) {
  Options options{host};
  CLI::App app("Compiles TileLang kernels, runs them, and shows what each pass did.", host.name);
  app.set_version_flag("--version", version_text, "Print the version and the back ends");
  app.require_subcommand(0, 1);
  const std::vector<std::pair<CLI::App*, ExitStatus (*)(const Options&)>> commands = {
      {add_run(app, options), run_command},
      {add_compile(app, options), compile_command},
      {add_opt(app, options), opt_command},
      {add_diff(app, options), diff_command},
      {add_debugger(app, options, "bisect", "Run the program after each pass, and name the first that breaks it"),
       bisect_command},
      {add_debugger(app, options, "reduce", "Shrink the IR that enters the pass which breaks the program"),
       reduce_command},
      {add_speed_debugger(app, options, "explain", "Say what costs most, and what became of each line"),
       explain_command},
      {add_profile(app, options), profile_command},
      {add_lsp(app, options), lsp_command},
      {add_tune(app, options), tune_command},
      {add_tune_worker(app, options), tune_worker_command},
  };
  app.footer(kOverview);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& stop) {
    return app.exit(stop) == 0 ? kDone : kWrongUsage;
  }
  for (const auto& [subcommand, action] : commands) {
    if (subcommand->parsed()) return action(options);
  }
  std::fputs(app.help().c_str(), stderr);
  return kWrongUsage;
}

}  // namespace tilec::cli
