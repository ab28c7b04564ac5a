// The targets `standin:rocm:ARCH` and `standin:metal`. They lower and emit as the real ones do, compile that text for
// the host against the headers in ../standin, and run each thread of a block on a fiber. HIP must also
// build as a real code object. Two functions of C do the same for MSL that a mock of PyTorch is given.

#include <ucontext.h>

#include <cstring>
#include <mutex>

#include "backends/common/identifiers.h"
#include "src/support/errors.h"
#include "src/support/files.h"
#include "src/support/process.h"
#include "src/support/shared_library.h"
#include "tests/backends/common/plugin/borrowing_backend.h"
#include "tests/backends/common/standin/host.h"
#include "tilec/driver/compile.h"

namespace tilec {
namespace {

using Entry = void (*)(tl_host* host, const uint64_t* arguments);

/// Runs blocks one after another. Each warp runs as far as it can before the next starts, so a missing barrier shows.
class Fibers {
 public:
  Fibers(Entry entry, const DeviceCall& call, int64_t threads, unsigned lanes)
      : entry_(entry),
        call_(call),
        host_{.lanes = lanes, .barrier = barrier, .sleep = sleep, .exchange = exchange},
        fibers_(threads),
        posting_(lanes),
        posted_(lanes) {
    running = this;
  }

  void run_grid() {
    const auto [x, y, z] = call_.grid;
    for (int64_t block = 0; block < x * y * z; ++block) run_block(block % x, block / x % y, block / x / y);
  }

  void run_block(unsigned x, unsigned y, unsigned z) {
    std::ranges::copy(std::array{x, y, z}, host_.group);
    for (Fiber& fiber : fibers_) {
      getcontext(&fiber.context);
      fiber.context.uc_stack = {.ss_sp = fiber.stack.get(), .ss_size = kStackBytes};
      makecontext(&fiber.context, start, 0);
      fiber.state = State::AtBarrier;
    }
    const auto any = [&](State state) { return std::ranges::count(fibers_, state, &Fiber::state) > 0; };
    while (any(State::AtBarrier) || any(State::Asleep)) {
      const State waiting = any(State::Asleep) ? State::Asleep : State::AtBarrier;
      for (size_t first = 0; first < fibers_.size(); first += host_.lanes) {
        for (State next = waiting; resume_warp(first, next); next = State::AtExchange)
          posted_ = std::exchange(posting_, std::vector<Slot>(host_.lanes));
      }
    }
  }

 private:
  static constexpr size_t kStackBytes = size_t{1} << 20;
  enum class State : uint8_t { AtBarrier, AtExchange, Asleep, Done };

  struct Fiber {
    ucontext_t context{};
    std::unique_ptr<char[]> stack = std::make_unique_for_overwrite<char[]>(kStackBytes);
    State state = State::Done;
  };
  struct alignas(16) Slot {
    char bytes[tl_host::kSlotBytes];
  };

  /// Resumes the lanes in that state, then those that a later lane may have woken, and says whether any has come to an
  /// exchange.
  bool resume_warp(size_t first, State waiting) {
    bool exchanges = false;
    for (const State state : {waiting, State::Asleep}) {
      for (size_t thread = first; thread < std::min(first + host_.lanes, fibers_.size()); ++thread) {
        if (fibers_[thread].state != state) continue;
        host_.index = thread;
        swapcontext(&scheduler_, &fibers_[thread].context);
        exchanges = exchanges || fibers_[thread].state == State::AtExchange;
      }
    }
    return exchanges;
  }

  static void suspend(State state) {
    Fiber& fiber = running->fibers_[running->host_.index];
    fiber.state = state;
    swapcontext(&fiber.context, &running->scheduler_);
  }

  static void start() {
    running->entry_(&running->host_, running->call_.arguments.data());
    suspend(State::Done);
  }

  static void barrier() { suspend(State::AtBarrier); }

  static void sleep() { suspend(State::Asleep); }

  static const char* exchange(const void* bytes, unsigned count) {
    std::memcpy(&running->posting_[running->host_.index % running->host_.lanes], bytes, count);
    suspend(State::AtExchange);
    return running->posted_[0].bytes;
  }

  static inline Fibers* running = nullptr;

  Entry entry_;
  const DeviceCall& call_;
  tl_host host_;
  ucontext_t scheduler_{};
  std::vector<Fiber> fibers_;
  std::vector<Slot> posting_;
  std::vector<Slot> posted_;
};

class HostExecutable final : public Executable {
 public:
  HostExecutable(const LaunchPlan& plan, const std::string& binary) : functions_(plan.functions) {
    const TemporaryFolder folder;
    write_file_atomically(folder / "kernel.so", binary);
    const SharedLibrary library({folder / "kernel.so"}, "the compiled kernel");
    library.bind(lanes_, "tl_warp_size");
    for (const DeviceFunction& function : functions_)
      library.bind(entries_.emplace_back(), ("tl_enter_" + c_identifier(function.name)).c_str());
  }

  void launch(const DeviceCall& call, Stream /*stream*/) const override {
    static std::mutex one_at_a_time;
    const std::scoped_lock lock(one_at_a_time);
    Fibers(entries_[call.function], call, functions_[call.function].threads, lanes_()).run_grid();
  }

 private:
  std::vector<DeviceFunction> functions_;
  std::vector<Entry> entries_;
  unsigned (*lanes_)() = nullptr;
};

class HostDevice final : public Device {
 public:
  std::unique_ptr<Executable> load(const LaunchPlan& plan, const std::string& binary) override {
    return std::make_unique<HostExecutable>(plan, binary);
  }
};

/// What a compiler for the host would accept, but Apple's would not.
void check_metal_tokens(const std::string& source) {
  for (const char* banned :
       {"double", "long long", "goto ", "new ", "__builtin", "__attribute__", "*)", "[&]", "[=]", "ull", "0ll"}) {
    const size_t at = source.find(banned);
    const bool starts_word = at != source.npos && (std::isalpha(*banned) == 0 || std::isalpha(source[at - 1]) == 0);
    if (starts_word) throw error({}, "the MSL has '{}': {}", banned, source.substr(at, source.find('\n', at) - at));
  }
}

/// Where the value of a parameter is. Metal's are found by their attributes.
std::string place_of(std::string_view parameter, size_t position, bool is_metal) {
  if (!is_metal) return fmt::format("arguments + {}", position);
  const std::string_view attribute = parameter.substr(parameter.find("[["));
  if (attribute.starts_with("[[buffer("))
    return fmt::format("arguments + {}", std::stoi(std::string(attribute.substr(9))));
  if (attribute.starts_with("[[threadgroup_position_in_grid]]")) return "host->group";
  if (attribute.starts_with("[[thread_index_in_threadgroup]]")) return "&host->index";
  throw error({}, "the MSL has an unknown attribute: {}", parameter);
}

/// A function for each kernel that calls it. A kernel has one parameter on each line.
std::string entry_points(std::string_view source, bool is_metal) {
  const std::string_view head = is_metal ? "\nkernel void " : "))) void ";
  std::string text;
  for (size_t at = source.find(head); at != source.npos; at = source.find(head)) {
    source.remove_prefix(at + head.size());
    const std::string_view name = source.substr(0, source.find('('));
    std::string_view parameters = source.substr(0, source.find(") {\n"));
    std::string places;
    for (size_t position = 0; parameters.find('\n') != parameters.npos; ++position) {
      parameters.remove_prefix(parameters.find('\n') + 1);
      places += place_of(parameters.substr(0, parameters.find('\n')), position, is_metal) + ", ";
    }
    text += fmt::format(R"(extern "C" void tl_enter_{0}(tl_host* host, unsigned long* arguments) {{
  tl_machine = host;
  void* const places[] = {{{1}nullptr}};
  tl_call({0}, places);
}}
)",
                        name, places);
  }
  return text;
}

/// The Clang that the tests ask for is too old for gfx950, whose text is then run on the host alone.
void build_code_object(const std::string& source, const PassContext& context, const BuildOptions& options) {
  try {
    find_backend("rocm")->build(source, context, options);
  } catch (const Unavailable&) {
    if (context.target.arch != "gfx950") throw;
  }
}

class StandInBackend final : public BorrowingBackend {
 public:
  std::string kind() const override { return "standin"; }

  std::string build(const std::string& source, const PassContext& context, const BuildOptions& options) const override {
    const bool is_metal = context.target.arch == "metal";
    if (is_metal) {
      check_metal_tokens(source);
    } else {
      build_code_object(source, for_real_target(context), options);
    }
    std::string text = source + entry_points(source, is_metal);
    text += fmt::format("extern \"C\" unsigned tl_warp_size() {{ return {}; }}\n", context.target.warp_size);
    // C++ has no automatic variable in an address space.
    for (size_t at = 0; (at = text.find(") threadgroup ", at)) != text.npos;) text.insert(++at, " static");

    const auto clang = find_program({"clang++-19", "clang++"});
    if (!clang) throw Unavailable("the stand-in headers need Clang");
    const TemporaryFolder folder;
    write_file_atomically(folder / "kernel.cpp", text);
    const std::string headers = TILEC_SOURCE_DIR "/tests/backends/common/standin";
    std::vector<std::string> words{*clang, is_metal ? "-std=c++14" : "-std=c++17", "-nostdinc", "-I", headers};
    words.insert(
        words.end(),
        {"-include", is_metal ? "metal_stdlib" : "hip.h", "-Werror", "-Wno-unknown-attributes", "-Wno-psabi",
         "-fsanitize=alignment,array-bounds,float-cast-overflow,signed-integer-overflow", "-fsanitize-trap=all"});
    const char* version = std::getenv("STAND_IN_METAL_VERSION");
    words.push_back(fmt::format("-D__METAL_VERSION__={}", version != nullptr ? version : "310"));
    words.push_back(fmt::format("-DTL_IS_GFX942={:d}", context.target.arch == "rocm:gfx942"));
    words.insert(words.end(), {"-O2", "-fstrict-aliasing"});  // as the vendors' compilers work
    words.insert(words.end(), {"-shared", "-fPIC", "-fuse-ld=lld", "-nostdlib++", folder / "kernel.cpp", "-o",
                               folder / "kernel.so"});
    Process compiler(words, folder / "errors");
    if (compiler.wait() != 0) throw error({}, "the stand-in build failed:\n{}", compiler.errors());
    return read_file(folder / "kernel.so");
  }

  std::shared_ptr<Device> open_device() const override { return std::make_shared<HostDevice>(); }
};

}  // namespace
}  // namespace tilec

extern "C" void tilec_register_plugin() { tilec::register_backend(std::make_unique<tilec::StandInBackend>()); }

/// Writes a library for the next function. Gives null, or what is wrong with the source.
extern "C" const char* stand_in_build_metal(const char* source, const char* path) {
  static std::string failure;
  try {
    const tilec::StandInBackend backend;
    tilec::write_file_atomically(path, backend.build(source, {.target = backend.target("metal")}, {}));
    return nullptr;
  } catch (const std::exception& refusal) {
    return (failure = refusal.what()).c_str();
  }
}

/// `entry` is the function tl_enter_NAME of such a library.
extern "C" void stand_in_run_metal(tilec::Entry entry, const int64_t* grid, int64_t threads, const uint64_t* arguments,
                                   size_t count) {
  const tilec::DeviceCall call{0, {grid[0], grid[1], grid[2]}, {arguments, arguments + count}};
  tilec::Fibers(entry, call, threads, 32).run_grid();
}
