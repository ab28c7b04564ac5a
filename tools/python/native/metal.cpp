// Metal's device, which is PyTorch's. tilec/_metal.py does the work, and says what an address means there.

#include "tools/python/native/helpers.h"

#include <bit>

#include "backends/common/identifiers.h"
#include "backends/metal/host.h"
#include "src/support/errors.h"

namespace tilec::python {
namespace {

/// Holds the interpreter's lock, which the thread may have already.
class Locked {
 public:
  Locked() : state_(PyGILState_Ensure()) {}
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

/// Calls a function of the module, with the lock held. What it raises becomes one of the library's errors.
template <class... Values>
Reference ask(const char* name, const char* format, Values... values) {
  const Reference answer =
      call(imported("tilec._metal", "answer").get(), make_text(name).get(), make_value(format, values...).get());
  PyObject* result = nullptr;
  PyObject* failure = nullptr;
  int is_unavailable = 0;
  parse(answer.get(), "OOp", &result, &failure, &is_unavailable);
  if (failure == Py_None) return Reference::share(result);
  if (is_unavailable != 0) throw Unavailable(text_of(failure));
  throw error({}, "{}", text_of(failure));
}

/// Keeps an object for any thread, and stands for `address`.
std::shared_ptr<void> keeping(Reference object, void* address) {
  return {address, [held = object.release()](void*) {
            if (Py_IsInitialized() == 0) return;
            const Locked lock;
            Py_DECREF(held);
          }};
}

unsigned long long number_of(const void* address) { return std::bit_cast<uintptr_t>(address); }

class Shaders final : public Executable {
 public:
  Shaders(const LaunchPlan& plan, const std::string& source) : functions_(plan.functions) {
    const Locked lock;
    for (const DeviceFunction& function : functions_) in_words_.push_back(metal::tensors_updated_by_words(function));
    const Reference kernels = make_tuple_of(functions_, [](const DeviceFunction& function) {
      const auto is_tensor = [](const Var& parameter) {
        return make_integer(parameter.dtype() == DType::Handle ? 1 : 0);
      };
      return make_value("(NLN)", make_text(c_identifier(function.name)).release(),
                        static_cast<long long>(function.threads),
                        make_tuple_of(function.func->params, is_tensor).release());
    });
    const Reference library = ask("Library", "(NO)", make_text(source).release(), kernels.get());
    library_ = keeping(library, library.get());
  }

  void launch(const DeviceCall& call, Stream /*stream*/) const override {
    for (const size_t n : in_words_[call.function]) {
      if (call.arguments[n] % 4 == 0) continue;
      const PrimFunc& func = functions_[call.function].func;
      const Buffer tensor = buffer_of(func, func->params[n]);
      throw error(tensor.span(), "an atomic on Metal needs '{}' to start on 4 bytes", tensor->name);
    }
    const Locked lock;
    const auto word = [](uint64_t bits) { return make_integer(static_cast<int64_t>(bits)); };
    ask("launch", "(OnNN)", static_cast<PyObject*>(library_.get()), static_cast<Py_ssize_t>(call.function),
        make_tuple_of(call.grid, make_integer).release(), make_tuple_of(call.arguments, word).release());
  }

 private:
  std::vector<DeviceFunction> functions_;
  std::vector<std::vector<size_t>> in_words_;  ///< for each function
  std::shared_ptr<void> library_;
};

class Gpu final : public Device {
 public:
  Gpu() {
    const Locked lock;
    model_ = text_of(ask("open_device", "()").get());
  }

  std::unique_ptr<Executable> load(const LaunchPlan& plan, const std::string& binary) override {
    return std::make_unique<Shaders>(plan, binary);
  }

  DLDevice id() const override { return {kDLMetal, 0}; }
  std::string model() const override { return model_; }

  std::shared_ptr<void> allocate(size_t bytes) override {
    const Locked lock;
    const Reference made = ask("allocate", "(n)", static_cast<Py_ssize_t>(bytes));
    return keeping(made, PyLong_AsVoidPtr(PyTuple_GetItem(made.get(), 0)));
  }

  void copy_to_device(void* device, const void* host, size_t bytes) override {
    copy("copy_to_device", device, host, bytes);
  }
  void copy_to_host(void* host, const void* device, size_t bytes) override {
    copy("copy_to_host", host, device, bytes);
  }

  bool copy_within(void* to, const void* from, size_t bytes, Stream /*stream*/) override {
    copy("copy_within", to, from, bytes);
    return true;
  }

  void synchronize(Stream /*stream*/) override {
    const Locked lock;
    ask("synchronize", "()");
  }

 private:
  static void copy(const char* how, const void* to, const void* from, size_t bytes) {
    const Locked lock;
    if (bytes > 0) ask(how, "(KKn)", number_of(to), number_of(from), static_cast<Py_ssize_t>(bytes));
  }

  std::string model_;
};

}  // namespace

void add_metal(PyObject* /*module*/) {
  metal::set_device_opener([]() -> std::shared_ptr<Device> { return std::make_shared<Gpu>(); });
}

}  // namespace tilec::python
