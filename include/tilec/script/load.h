#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tilec/ir/module.h"
#include "tilec/ir/target.h"
#include "tilec/support/error.h"

namespace tilec {

class FileStore;

/// What is known of an argument before the kernel is built.
struct TensorInfo {
  DType dtype = DType::Void;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;  ///< in elements; empty for dense
};

struct LoadOptions {
  /// A prim_func, an eager function, a factory or a member of a printed module. Needless if the file has one.
  std::string kernel;
  /// Compile-time arguments and `T.const` values: a name and a Python expression. A bare word is a string.
  std::vector<std::pair<std::string, std::string>> defines;
  /// By parameter name. `T.const` sizes that are not defined come from these.
  std::map<std::string, TensorInfo> inputs;
  /// Where imports are looked up, after the file's folder and its enclosing package.
  std::vector<std::string> include_dirs;
  /// Answers the file's questions about the machine.
  std::optional<Target> target;
  /// If given, every file is looked for and read through it, so loads that share it see the same texts.
  std::shared_ptr<FileStore> files;
};

struct Loaded {
  Module module;                        ///< with the chosen kernel as its entry
  std::vector<std::string> files_read;  ///< the file and the modules it imported
  std::vector<std::string> warnings;    ///< each formatted with its place
};

/// Builds a kernel from a TileLang file or from printed IR. Only what the kernel needs is evaluated, and no file is
/// read but imported modules. Throws a Diagnostic.
Loaded load_file(const std::string& path, const LoadOptions& options = {});

/// The same for text in memory. `name` stands for the file's path in messages.
Loaded load_source(std::string text, const LoadOptions& options = {}, std::string name = "<source>");

}  // namespace tilec
