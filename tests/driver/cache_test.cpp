#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <deque>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "src/driver/cache_folder.h"
#include "src/support/files.h"
#include "src/support/process.h"
#include "tests/common/kernel_runs.h"
#include "tests/common/scratch_folder.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/rewrite.h"
#include "tilec/pass/registry.h"
#include "tilec/runtime/npy.h"
#include "tilec/script/load.h"

namespace tilec {
namespace {

namespace fs = std::filesystem;

constexpr int kProcesses = 16;

constexpr const char* kFill = R"(import tilelang.language as T
def fill(value):
    @T.prim_func
    def kernel(A: T.Tensor((4,), "float32")):
        with T.Kernel(4, threads=1) as i:
            A[i] = value
    return kernel
)";

/// Its binary is the printed IR, and it counts the times that it lowers and builds.
class PrintingBackend final : public Backend {
 public:
  static inline int lowerings = 0;
  static inline int builds = 0;
  static inline std::string version = "1";

  std::string kind() const override { return "printing"; }
  Target target(std::string_view arch) const override { return {.kind = kind(), .arch = std::string(arch)}; }
  std::vector<Pass> pipeline(const Target&) const override {
    ++lowerings;
    const auto keep = [](const Module& module, PassContext&) { return module; };
    return {{.name = "Optional", .skippable = true, .run = keep}};
  }
  std::string emit_source(const Module& module, const PassContext&) const override { return to_script(module); }
  std::string build(const std::string& source, const PassContext&, const BuildOptions&) const override {
    ++builds;
    return source;
  }
  std::shared_ptr<Device> open_device() const override { throw Unavailable("no device"); }
  std::string toolchain_identity() const override { return version; }
};

class Cache : public ::testing::Test {
 protected:
  static void SetUpTestSuite() { register_backend(std::make_unique<PrintingBackend>()); }
  Cache() { setenv("TILEC_CACHE_DIR", path.c_str(), 1); }
  ~Cache() override { setenv("TILEC_CACHE_DIR", TILEC_BINARY_DIR "/kernel_cache", 1); }

  static Module fill(const std::string& value) { return load_source(kFill, {.defines = {{"value", value}}}).module; }

  /// Whether the toolchain ran.
  static bool builds(const Module& module, const CompileOptions& options = {.target = "printing"}) {
    const int before = PrintingBackend::builds;
    build(module, Artifact::Binary, options);
    return PrintingBackend::builds > before;
  }

  std::vector<fs::path> entries() const {
    std::error_code missing;
    return {fs::directory_iterator(path, missing), fs::directory_iterator()};
  }

  /// In place, as a failing disk would: a flipped bit, a cut, or another entry's bytes.
  void damage_an_entry() {
    const std::vector<fs::path> files = entries();
    if (files.empty()) return;
    const fs::path& file = files[random() % files.size()];
    std::error_code gone;
    const uintmax_t size = fs::file_size(file, gone);
    if (gone || size == 0) return;
    const auto place = static_cast<std::streamoff>(random() % size);
    switch (random() % 3) {
      case 0: fs::resize_file(file, place, gone); break;
      case 1: fs::copy_file(files[random() % files.size()], file, fs::copy_options::overwrite_existing, gone); break;
      default:
        std::fstream bytes(file, std::ios::in | std::ios::out | std::ios::binary);
        const int byte = bytes.seekg(place).get();
        bytes.seekp(place).put(static_cast<char>(byte ^ 1));
    }
  }

  const testing::ScratchFolder folder;
  const std::string path = folder / "cache";
  std::mt19937 random{8};
};

TEST_F(Cache, AHitRunsNeitherPassesNorToolchain) {
  const std::string binary = build(fill("1.0"), Artifact::Binary, {.target = "printing"});
  const std::pair counts(PrintingBackend::lowerings, PrintingBackend::builds);
  EXPECT_EQ(build(fill("1.0"), Artifact::Binary, {.target = "printing"}), binary);
  EXPECT_EQ(std::pair(PrintingBackend::lowerings, PrintingBackend::builds), counts);
}

TEST_F(Cache, AllThatShapesABinaryIsInTheKey) {
  CompileOptions configured{.target = "printing"};
  configured.pass_configs.set("tl.enable_fast_math", make_bool(true));
  const std::vector<std::pair<Module, CompileOptions>> variants = {
      {fill("0.0"), {.target = "printing"}},
      {fill("-0.0"), {.target = "printing"}},
      {fill("1e-45"), {.target = "printing"}},
      {fill("0.0"), {.target = "printing:other"}},
      {fill("0.0"), configured},
      {fill("0.0"), {.target = "printing", .compile_flags = {"-a", "b"}}},
      {fill("0.0"), {.target = "printing", .compile_flags = {"-ab"}}},
      {fill("0.0"), {.target = "printing", .skip_passes = {"Optional"}}}};
  for (const auto& [module, options] : variants) EXPECT_TRUE(builds(module, options));
  for (const auto& [module, options] : variants) EXPECT_FALSE(builds(module, options));
  PrintingBackend::version = "2";
  EXPECT_TRUE(builds(fill("0.0")));
}

TEST_F(Cache, AnInsertedPassIsJudgedByWhatItDoes) {
  static double stored = 0;
  const auto replace = [](const PrimFunc& func, PassContext&) {
    return rewrite_bottom_up<FloatImm>(func, [](const FloatImm&, const Expr&) { return Expr(stored); });
  };
  register_pass({.name = "Replace", .run = on_each_function(replace)});
  const CompileOptions options{.target = "printing", .insert_passes = {"Replace@Optional"}};
  EXPECT_TRUE(builds(fill("1.0"), options));
  EXPECT_FALSE(builds(fill("1.0"), options));
  stored = 7.5;
  EXPECT_THAT(build(fill("1.0"), Artifact::Binary, options), ::testing::HasSubstr("7.5"));
}

TEST_F(Cache, AWatchedOrEditedCompilationTakesPlace) {
  builds(fill("1.0"));
  EXPECT_TRUE(builds(fill("1.0"), {.target = "printing", .use_cache = false}));
  EXPECT_TRUE(builds(fill("1.0"), {.target = "printing", .instruments = {std::make_shared<Instrument>()}}));
  for (const auto& [variable, value] : {std::pair<const char*, std::string>{"TILELANG_PASS_DIFF", "terminal"},
                                        {"TILEC_EDIT_SOURCE", folder / "edits"}}) {
    setenv(variable, value.c_str(), 1);
    EXPECT_TRUE(builds(fill("1.0"))) << variable;
    unsetenv(variable);
  }
  EXPECT_FALSE(builds(fill("1.0")));
}

TEST_F(Cache, AKernelThatIncludesAHeaderIsAlwaysCompiled) {
  const Module including = rewrite_bottom_up<Launch>(fill("1.0"), [](Launch launch, const Stmt&) {
    launch.prelude = "#include \"mine.h\"";
    return Stmt(std::move(launch));
  });
  for (int repeat = 0; repeat < 2; ++repeat) {
    EXPECT_TRUE(builds(including));
    EXPECT_TRUE(builds(fill("1.0"), {.target = "printing", .compile_flags = {"--pre-include=mine.h"}}));
  }
}

TEST_F(Cache, DamageOrAnUnusableDiskCostsARecompile) {
  builds(fill("1.0"));
  const std::string file = entries().at(0);
  const std::string whole = read_file(file);
  for (size_t place = 0; place < whole.size(); place += whole.size() / 16) {
    for (const std::string& damaged : {whole.substr(0, place), std::string(whole).replace(place, 1, "\x7f")}) {
      write_file_atomically(file, damaged);
      EXPECT_EQ(builds(fill("1.0")), damaged != whole);
      EXPECT_EQ(read_file(file), whole);
    }
  }
  const auto on_full_disk = [&] {
    const rlimit limit{100, 100};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
    _exit(builds(fill("2.0")) && builds(fill("2.0")) && !builds(fill("1.0")) && entries().size() == 1 ? 0 : 1);
  };
  EXPECT_EXIT(on_full_disk(), ::testing::ExitedWithCode(0), "");
  setenv("TILEC_CACHE_DIR", (file + "/under a file").c_str(), 1);
  EXPECT_TRUE(builds(fill("1.0")));
}

TEST_F(Cache, TheEntriesUsedLongestAgoMakeRoom) {
  const CacheFolder cache(path, 3500);
  const std::string foreign = folder.write("cache/notes.kernel", std::string(5000, 'x'));
  for (const char* key : {"a", "b", "c"}) cache.store(key, {std::string(1000, *key)});
  for (const fs::path& file : entries()) fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
  EXPECT_TRUE(cache.find("a") && cache.find("c"));
  cache.store("d", {std::string(1000, 'd')});
  cache.store("too large", {std::string(4000, 'e')});
  EXPECT_TRUE(cache.find("a") && cache.find("c") && cache.find("d") && fs::exists(foreign));
  EXPECT_FALSE(cache.find("b") || cache.find("too large"));
}

/// Does nothing but read, write and evict, so that a kill is likely to strike in the middle of one.
[[noreturn]] void churn(const CacheFolder& cache, int seed) {
  for (std::mt19937 random(seed);;) {
    const std::string key(1, static_cast<char>('a' + random() % 8));
    const CacheFolder::Fields right{std::string(100'000, key[0])};
    const auto found = cache.find(key);
    if (found && *found != right) _exit(1);
    if (!found) cache.store(key, right);
  }
}

TEST_F(Cache, ProcessesThatAreKilledWhileWritingLeaveNoWrongEntry) {
  const CacheFolder cache(path, 500'000);
  std::deque<pid_t> children;
  for (int started = 0; started < 2 * kProcesses || !children.empty();) {
    for (; started < 2 * kProcesses && children.size() < kProcesses; ++started) {
      children.push_back(fork());
      ASSERT_GE(children.back(), 0);
      if (children.back() == 0) churn(cache, started);
    }
    damage_an_entry();
    int status = 0;
    kill(children.front(), SIGKILL);
    waitpid(children.front(), &status, 0);
    children.pop_front();
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << "a process read a wrong value";
  }
}

TEST_F(Cache, RacingCommandsAllGiveRightAnswers) {
  if (find_backend(resolve_target("cpu").kind)->toolchain_identity().empty()) GTEST_SKIP() << "there is no LLVM";
  const std::string command = TILEC_BINARY_DIR "/bin/tilec";
  const std::string kernel = folder.write("fill.py", kFill);
  for (int round = 0; round < 3; ++round) {
    const auto output = [&](int n) { return folder / fmt::format("{}_{}.npy", round, n); };
    std::deque<std::optional<Process>> commands(kProcesses);
    for (int n = 0; n < kProcesses; ++n) {
      const std::vector<std::string> words{
          command, "run", kernel, "--target=cpu", fmt::format("-Dvalue={}", n % 4), "--out=A=" + output(n)};
      commands[n].emplace(words, output(n) + ".log");
    }
    for (int victim = 0; victim < kProcesses; victim += 5) {
      std::this_thread::sleep_for(std::chrono::milliseconds(random() % 200));
      damage_an_entry();
      commands[victim].reset();
    }
    for (int n = 0; n < kProcesses; ++n) {
      if (!commands[n]) continue;
      ASSERT_EQ(commands[n]->wait(), 0) << commands[n]->errors();
      EXPECT_EQ(load_npy(output(n)).get(3).as_double(), n % 4);
    }
    EXPECT_GE(entries().size(), 4);
  }
}

}  // namespace
}  // namespace tilec
