#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>

#include "tests/common/scratch_folder.h"
#include "tilec/driver/compile.h"

namespace tilec::testing {

/// An ahead-of-time object, linked into this process for good.
class LinkedObject {
 public:
  LinkedObject(const Module& module, const CompileOptions& options) : file(build_object(module, "tested", options)) {
    const ScratchFolder folder;
    const std::string library = folder / "tested.so";
    const std::string link =
        "cc -shared '" + folder.write("tested.o", file.object) + "' -o '" + library + "' -lm -fopenmp";
    if (std::system(link.c_str()) != 0) throw std::runtime_error("the object does not link");
    library_ = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library_ == nullptr) throw std::runtime_error(dlerror());
  }

  /// The arguments' types must be those in the header.
  template <class... Types>
  int operator()(Types... arguments) const {
    return reinterpret_cast<int (*)(Types...)>(dlsym(library_, "tested"))(arguments...);
  }

  std::string error() const { return reinterpret_cast<const char* (*)()>(dlsym(library_, "tested_error"))(); }

  const ObjectFile file;

 private:
  void* library_ = nullptr;
};

}  // namespace tilec::testing
