#include "backends/cuda/runtime/nvrtc.h"

#include <cstdlib>

#include "src/support/errors.h"
#include "src/support/shared_library.h"

namespace tilec::cuda {
namespace {

using Program = void*;

/// The part of NVRTC's C interface that is used, declared here so that building needs no toolkit.
struct Nvrtc {
  Nvrtc() {
    std::vector<std::string> names;
    const char* toolkit = std::getenv("CUDA_HOME");
    for (const char* file : {"libnvrtc.so.13", "libnvrtc.so.12"}) {
      if (toolkit != nullptr) names.push_back(fmt::format("{}/lib64/{}", toolkit, file));
      names.insert(names.end(), {file, fmt::format("{}/{}", TILEC_CUDA_LIBRARY_DIR, file),
                                 fmt::format("/usr/local/cuda/lib64/{}", file)});
    }
    const SharedLibrary library(names, "NVRTC, the CUDA toolkit's compiler library,");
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

/// Kernel files carry flags that were written for nvcc. These concern only its host side.
bool is_for_host_compiler(const std::string& flag) {
  return flag.starts_with("-O") || flag.starts_with("--expt-") || flag.starts_with("-Xcompiler") ||
         flag.starts_with("--compiler-options");
}

std::vector<std::string> flags_for(const Nvrtc& nvrtc, const PassContext& context, const BuildOptions& options) {
  std::vector<std::string> flags{"--gpu-architecture=" + context.target.arch};
  const auto add = [&](const std::string& flag) {
    if (!is_for_host_compiler(flag) && std::ranges::count(flags, flag) == 0) flags.push_back(flag);
  };
  if (context.enabled("tl.enable_fast_math")) add("--use_fast_math");
  for (const std::string& flag : context.compile_flags) add(flag);
  int major = 0;
  int minor = 0;
  nvrtc.version(&major, &minor);
  if (!options.use_cache && std::pair(major, minor) >= std::pair(12, 9)) add("--no-cache");
  return flags;
}

}  // namespace

std::string compile_with_nvrtc(const std::string& source, const PassContext& context, const BuildOptions& options) {
  static const Nvrtc nvrtc;
  const std::vector<std::string> flags = flags_for(nvrtc, context, options);
  std::vector<const char*> arguments;
  arguments.reserve(flags.size());
  for (const std::string& flag : flags) arguments.push_back(flag.c_str());

  Program program = nullptr;
  if (nvrtc.create(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr) != 0)
    throw internal_error("NVRTC cannot create a program");
  const std::unique_ptr<Program, int (*)(Program*)> owner(&program, nvrtc.destroy);
  if (nvrtc.compile(program, static_cast<int>(arguments.size()), arguments.data()) != 0) {
    throw error({}, "NVRTC refused the generated source or its flags:\n{}", nvrtc.log.text_of(program));
  }
  return options.artifact == Artifact::Assembly ? nvrtc.ptx.text_of(program) : nvrtc.cubin.of(program);
}

}  // namespace tilec::cuda
