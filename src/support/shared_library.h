#pragma once

#include <string>
#include <vector>

namespace tilec {

/// A library that is opened at run time and stays open.
class SharedLibrary {
 public:
  /// Opens the first of `names` that loads. Throws Unavailable, with `purpose` in the message, if none does.
  SharedLibrary(const std::vector<std::string>& names, const std::string& purpose);

  /// Whether the process has a library of that name already.
  static bool is_loaded(const std::string& name);

  /// Throws Unavailable if the library lacks the symbol.
  template <class Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(find(symbol));
  }

  /// For a function that the program can do without, which then is null.
  template <class Function>
  void bind_if_present(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(find(symbol, /*is_required=*/false));
  }

 private:
  void* find(const char* symbol, bool is_required = true) const;

  void* handle_ = nullptr;
  std::string name_;
};

/// The path of a file in libtilec's own folder. dlopen's $ORIGIN will not do: under a sanitizer it is the sanitizer's
/// folder.
std::string beside_tilec(const std::string& file);

}  // namespace tilec
