#pragma once

#include <string>
#include <vector>

namespace tilec {

/// A library that is opened at run time and stays open.
class SharedLibrary {
 public:
  /// Opens the first of `names` that loads. Throws Unavailable, with `purpose` in the message, if none does.
  SharedLibrary(const std::vector<std::string>& names, const std::string& purpose);

  /// Throws Unavailable if the library lacks the symbol.
  template <class Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(find(symbol));
  }

 private:
  void* find(const char* symbol) const;

  void* handle_ = nullptr;
  std::string name_;
};

}  // namespace tilec
