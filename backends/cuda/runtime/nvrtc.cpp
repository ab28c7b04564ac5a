#include "backends/cuda/runtime/nvrtc.h"

#include <dlfcn.h>

#include <cstdlib>
#include <mutex>
#include <optional>
#include <sstream>

#include "backends/cuda/runtime/driver.h"
#include "src/runtime/file_identity.h"
#include "src/runtime/toolchain_flags.h"
#include "src/support/errors.h"
#include "src/support/first_success.h"
#include "src/support/shared_library.h"

namespace tilec::cuda {
namespace {

using Program = void*;

/// The file that the dynamic loader gives for `name`, or an empty string.
std::string loader_path(const char* name, int flags) {
  void* library = dlopen(name, RTLD_LAZY | RTLD_LOCAL | flags);
  Dl_info found{};
  return library != nullptr && dladdr(dlsym(library, "nvrtcVersion"), &found) != 0 ? found.dli_fname : "";
}

/// The toolkit of CUDA_HOME, or else an NVRTC that the program has loaded, such as PyTorch's, or else the usual places.
/// Empty if none of the files is there.
std::string find_among(std::span<const char* const> files) {
  std::vector<std::string> paths;
  const auto add_folder = [&](std::string_view folder) {
    for (const char* file : files) paths.push_back(fmt::format("{}/{}", folder, file));
  };
  if (const char* toolkit = std::getenv("CUDA_HOME")) add_folder(fmt::format("{}/lib64", toolkit));
  for (const char* file : files) paths.push_back(loader_path(file, RTLD_NOLOAD));
  const char* library_path = std::getenv("LD_LIBRARY_PATH");
  for (std::string_view rest = library_path != nullptr ? library_path : ""; !rest.empty();) {
    const size_t colon = std::min(rest.find(':'), rest.size());
    add_folder(rest.substr(0, colon));
    rest.remove_prefix(std::min(colon + 1, rest.size()));
  }
  add_folder(TILEC_CUDA_LIBRARY_DIR);
  add_folder("/usr/local/cuda/lib64");
  for (const std::string& path : paths) {
    if (!file_identity(path).empty()) return path;
  }
  for (const char* file : files) {
    if (std::string path = loader_path(file, 0); !path.empty()) return path;
  }
  return {};
}

/// A driver loads the binaries of its own major release and of earlier ones. A later NVRTC can still build for others.
std::string find_nvrtc() {
  constexpr const char* kFiles[] = {"libnvrtc.so.13", "libnvrtc.so.12"};
  std::string path = Driver::major_version() == 12 ? find_among(std::span(kFiles).last(1)) : "";
  if (path.empty()) path = find_among(kFiles);
  return path.empty() ? kFiles[0] : path;
}

const std::string& nvrtc_path() {
  static const std::string path = find_nvrtc();
  return path;
}

/// The part of NVRTC's C interface that is used, declared here so that building needs no toolkit.
struct Nvrtc {
  Nvrtc() {
    const SharedLibrary library({nvrtc_path()}, "NVRTC, the CUDA toolkit's compiler library,");
    library.bind(version, "nvrtcVersion");
    library.bind(create, "nvrtcCreateProgram");
    library.bind(destroy, "nvrtcDestroyProgram");
    library.bind(compile, "nvrtcCompileProgram");
    log.bind(library, "ProgramLog");
    ptx.bind(library, "PTX");
    cubin.bind(library, "CUBIN");
  }

  struct Output {
    void bind(const SharedLibrary& library, const std::string& what) {
      library.bind(size, ("nvrtcGet" + what + "Size").c_str());
      library.bind(get, ("nvrtcGet" + what).c_str());
    }

    std::string of(Program program) const {
      size_t bytes = 0;
      size(program, &bytes);
      std::string content(bytes, '\0');
      get(program, content.data());
      return content;
    }

    /// Without the terminating zero.
    std::string text_of(Program program) const { return of(program).c_str(); }

    int (*size)(Program, size_t*) = nullptr;
    int (*get)(Program, char*) = nullptr;
  };

  int (*version)(int*, int*) = nullptr;
  int (*create)(Program*, const char*, const char*, int, const char* const*, const char* const*) = nullptr;
  int (*destroy)(Program*) = nullptr;
  int (*compile)(Program, int, const char* const*) = nullptr;
  Output log;
  Output ptx;
  Output cubin;
};

const Nvrtc& open_nvrtc() {
  return first_success([] { return Nvrtc(); });
}

std::vector<std::string> flags_for(const Nvrtc& nvrtc, const PassContext& context, const BuildOptions& options) {
  std::vector<std::string> flags;
  // NVRTC refuses an option that is repeated. The last counts, as for nvcc.
  const auto add = [&](const std::string& flag) {
    std::erase(flags, flag);
    flags.push_back(flag);
  };
  add("--gpu-architecture=" + context.target.arch);
  if (context.enabled("tl.enable_fast_math")) add("--use_fast_math");
  for (ToolchainFlag& flag : parse_flags(context.compile_flags)) {
    if (flag.is_for_host()) continue;
    if (flag.is("Xptxas") || flag.is("ptxas-options")) {
      // nvcc takes a list here, and NVRTC one word.
      std::ranges::replace(flag.value, ',', ' ');
      std::istringstream words(flag.value);
      for (std::string word; words >> word;) flags.push_back("-Xptxas=" + word);
      continue;
    }
    if (flag.changes_arithmetic() || flag.is("maxrregcount") || flag.is("std")) {
      flag.name = flag.name.starts_with("--") ? flag.name : '-' + flag.name;
      std::erase_if(flags, [&](const std::string& earlier) { return earlier.starts_with(flag.name + '='); });
    }
    add(flag.joined());
  }
  int major = 0;
  int minor = 0;
  nvrtc.version(&major, &minor);
  if (!options.use_cache && std::pair(major, minor) >= std::pair(12, 9)) add("--no-cache");
  return flags;
}

/// NVRTC makes its locks on first use, in a way that ThreadSanitizer reports, so a process's first compilation runs
/// alone. Compiling an empty kernel first would do too, but costs every process about 25 ms.
bool compile_program(const Nvrtc& nvrtc, Program program, const std::vector<const char*>& arguments) {
  static std::once_flag first_use;
  std::optional<int> status;
  const auto compile = [&] { status = nvrtc.compile(program, static_cast<int>(arguments.size()), arguments.data()); };
  std::call_once(first_use, compile);
  if (!status) compile();
  return status == 0;
}

}  // namespace

std::string nvrtc_identity() {
  static const std::string identity = file_identity(nvrtc_path());
  return identity;
}

void require_nvrtc_to_suit_driver() {
  int major = 0;
  int minor = 0;
  open_nvrtc().version(&major, &minor);
  const int driver = Driver::major_version();
  if (driver == 0 || major <= driver) return;
  throw Unavailable(fmt::format(
      "the driver is for CUDA {0}, and cannot load what NVRTC {1}.{2} ({3}) builds; update it, or install NVRTC {0}",
      driver, major, minor, nvrtc_path()));
}

std::string compile_with_nvrtc(const std::string& source, const PassContext& context, const BuildOptions& options,
                               std::string* log) {
  const Nvrtc& nvrtc = open_nvrtc();
  std::vector<std::string> flags = flags_for(nvrtc, context, options);
  if (source.find("#include") != std::string::npos) {  // only foreign code does
    const char* toolkit = std::getenv("CUDA_HOME");
    if (toolkit != nullptr) flags.push_back(fmt::format("-I{}/include", toolkit));
    flags.insert(flags.end(), {fmt::format("-I{}/../include", TILEC_CUDA_LIBRARY_DIR), "-I/usr/local/cuda/include"});
  }
  std::vector<const char*> arguments;
  arguments.reserve(flags.size());
  for (const std::string& flag : flags) arguments.push_back(flag.c_str());

  Program program = nullptr;
  if (nvrtc.create(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr) != 0)
    throw internal_error("NVRTC cannot create a program");
  const std::unique_ptr<Program, int (*)(Program*)> owner(&program, nvrtc.destroy);
  if (!compile_program(nvrtc, program, arguments)) {
    throw error({}, "NVRTC refused the generated source or its flags:\n{}", nvrtc.log.text_of(program));
  }
  if (log != nullptr) *log = nvrtc.log.text_of(program);
  return options.artifact == Artifact::Assembly ? nvrtc.ptx.text_of(program) : nvrtc.cubin.of(program);
}

}  // namespace tilec::cuda
