#pragma once

#include <type_traits>
#include <utility>

namespace tilec {

template <class Signature>
class FunctionRef;

/// A callback parameter that does not own its callable, so it must not outlive the call.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Callable>
    requires(!std::is_same_v<Callable, FunctionRef> && !std::is_function_v<Callable> &&
             std::is_invocable_r_v<Result, const Callable&, Args...>)
  FunctionRef(const Callable& callable)
      : callable_(&callable), invoke_([](const void* erased, Args... args) -> Result {
          return (*static_cast<const Callable*>(erased))(std::forward<Args>(args)...);
        }) {}

  FunctionRef(Result (&function)(Args...))
      : callable_(reinterpret_cast<void*>(&function)), invoke_([](const void* erased, Args... args) -> Result {
          return reinterpret_cast<Result (*)(Args...)>(const_cast<void*>(erased))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return invoke_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*invoke_)(const void*, Args...);
};

}  // namespace tilec
