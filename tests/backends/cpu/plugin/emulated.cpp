// The target `qemu:cpu:neon`. It links the real aarch64 object with run_blocks.c and runs that under qemu. Tensors lie
// in a file that both processes map at one address.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>

#include "src/support/errors.h"
#include "src/support/files.h"
#include "src/support/process.h"
#include "tests/backends/common/plugin/borrowing_backend.h"

namespace tilec {
namespace {

constexpr uint64_t kAddress = uint64_t{1} << 45;
constexpr uint64_t kBytes = uint64_t{1} << 35;

std::string program(const std::vector<std::string>& names) {
  const auto found = find_program(names);
  if (!found) throw Unavailable(names.front() + " is not installed");
  return *found;
}

class EmulatedExecutable final : public Executable {
 public:
  EmulatedExecutable(const LaunchPlan& plan, const std::string& object, std::string memory)
      : memory_(std::move(memory)) {
    write_file_atomically(folder_ / "kernel.o", object);
    const std::string runner = TILEC_SOURCE_DIR "/tests/backends/cpu/plugin/run_blocks.c";
    for (size_t n = 0; n < plan.functions.size(); ++n) {
      Process linker({program({"clang-19", "clang"}), "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-static",
                      fmt::format("-DFUNCTION=\"{}\"", plan.functions[n].name), runner, folder_ / "kernel.o", "-lm",
                      "-o", folder_ / std::to_string(n)},
                     folder_ / "errors");
      if (linker.wait() != 0) throw internal_error("the aarch64 object does not link:\n{}", linker.errors());
    }
  }

  void launch(const DeviceCall& call, Stream /*stream*/) const override {
    std::vector<std::string> words{program({"qemu-aarch64"}), folder_ / std::to_string(call.function), memory_,
                                   std::to_string(kAddress), std::to_string(kBytes)};
    for (const int64_t extent : call.grid) words.push_back(std::to_string(extent));
    for (const uint64_t argument : call.arguments) words.push_back(std::to_string(argument));
    Process emulator(words, folder_ / "errors");
    if (emulator.wait() != 0) throw Fault(emulator.errors());
  }

 private:
  TemporaryFolder folder_;
  std::string memory_;
};

class EmulatedDevice final : public Device {
 public:
  EmulatedDevice() {
    const int file = open((folder_ / "memory").c_str(), O_RDWR | O_CREAT, S_IRUSR | S_IWUSR);
    void* wanted = reinterpret_cast<void*>(kAddress);
    if (ftruncate(file, kBytes) == 0) start_ = mmap(wanted, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (start_ != wanted) throw Unavailable("the emulator's memory cannot be mapped");
  }

  DLDevice id() const override { return {kDLExtDev, 0}; }

  std::shared_ptr<void> allocate(size_t bytes) override {
    return {static_cast<char*>(start_) + used_.fetch_add(bytes / 64 * 64 + 64), [](void*) {}};
  }

  std::unique_ptr<Executable> load(const LaunchPlan& plan, const std::string& binary) override {
    return std::make_unique<EmulatedExecutable>(plan, binary, folder_ / "memory");
  }

 private:
  TemporaryFolder folder_;
  void* start_ = nullptr;
  std::atomic<size_t> used_ = 0;
};

class EmulatedBackend final : public BorrowingBackend {
 public:
  std::string kind() const override { return "qemu"; }

  std::string build(const std::string& source, const PassContext& context, const BuildOptions& options) const override {
    return find_backend("cpu")->build(source, for_real_target(context), options);
  }

  std::shared_ptr<Device> open_device() const override {
    static const auto device = std::make_shared<EmulatedDevice>();
    return device;
  }
};

}  // namespace
}  // namespace tilec

extern "C" void tilec_register_plugin() { tilec::register_backend(std::make_unique<tilec::EmulatedBackend>()); }
