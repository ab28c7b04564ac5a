// A warm call: from the arguments to a key, from the key to a plan, and the launch. `tilec._calls` makes the plans.

#include "tools/python/native/arguments.h"

#include <bit>

#include "tools/python/native/host_copies.h"

namespace tilec::python {
namespace {

constexpr Py_ssize_t kMostPlans = 4096;
constexpr int kDeepestValue = 8;

/// The fields of `tilec._calls.Plan`.
enum Field : uint8_t {
  kCall,
  kOpen,
  kKernel,
  kSources,
  kDefaults,
  kMakers,
  kStream,
  kWatchers,
  kWritten,
  kBump,
  kGather
};

/// All about a call's arguments but the tensors' addresses and the values of open numbers.
class Key {
 public:
  /// `open` is a set of the positions and keywords whose numbers are the kernel's own arguments. Each object that the
  /// key knows by its address is added to `kept`, a list, unless that is null.
  Key(PyObject* open, PyObject* kept) : open_(open), kept_(kept) { words_.reserve(64); }

  /// `keyword` is null for a positional argument.
  void add(const Given& given, size_t position, PyObject* keyword) {
    if (keyword != nullptr) {
      words_.push_back(0);
      add_address(keyword);
    }
    if (const Tensor* tensor = given.tensor()) {
      add_type(given.object);
      words_.push_back(given.flags | static_cast<uint64_t>(tensor->dtype()) << 8 | tensor->shape().size() << 16);
      words_.push_back(std::bit_cast<uint64_t>(tensor->device()));
      words_.insert(words_.end(), tensor->shape().begin(), tensor->shape().end());
      words_.insert(words_.end(), tensor->strides().begin(), tensor->strides().end());
    } else if (std::holds_alternative<Scalar>(given.value) && is_open(position, keyword)) {
      words_.push_back(1);
    } else {
      add_value(given, 0);
    }
  }

  /// Null if an argument may change without its key's changing.
  Reference finish() const {
    if (!is_sound_) return {};
    const auto* bytes = reinterpret_cast<const char*>(words_.data());
    return Reference::own(PyBytes_FromStringAndSize(bytes, std::ssize(words_) * Py_ssize_t{sizeof(uint64_t)}));
  }

 private:
  bool is_open(size_t position, PyObject* keyword) const {
    return PySet_Contains(open_, keyword != nullptr ? keyword : make_integer(int64_t(position)).get()) == 1;
  }

  void add_address(PyObject* object) {
    words_.push_back(reinterpret_cast<uintptr_t>(object));
    if (kept_ != nullptr && PyList_Append(kept_, object) != 0) throw PythonError{};
  }
  void add_type(PyObject* object) { add_address(reinterpret_cast<PyObject*>(Py_TYPE(object))); }

  void add_value(const Given& given, int depth) {
    PyObject* object = given.object;
    add_type(object);
    if (const auto* number = std::get_if<Scalar>(&given.value)) {
      words_.insert(words_.end(), {static_cast<uint64_t>(number->dtype), number->bits});
    } else if (given.tensor() != nullptr || depth > kDeepestValue) {
      is_sound_ = false;
    } else if (PyTuple_Check(object) || PyList_Check(object) || PyDict_CheckExact(object)) {
      const Reference source = PyDict_Check(object) ? Reference::own(PyDict_Items(object)) : Reference::share(object);
      const Reference items = Reference::own(PySequence_Tuple(source.get()));
      words_.push_back(PyTuple_Size(items.get()));
      for (PyObject* item : Items(items.get())) add_value(read_argument(item, 0), depth + 1);
    } else {
      add_address(object);
      words_.push_back(PyObject_Hash(object));
      if (PyErr_Occurred() != nullptr) is_sound_ = false;
      PyErr_Clear();
    }
  }

  PyObject* open_;
  PyObject* kept_;
  std::vector<uint64_t> words_;
  bool is_sound_ = true;
};

/// The arguments of a call: those by position, then those by keyword.
struct Request {
  std::vector<Given> given;
  std::vector<PyObject*> keywords;

  Request(PyObject* positional, PyObject* named) {
    given.reserve(PyTuple_Size(positional) + PyDict_Size(named));
    for (PyObject* object : Items(positional)) given.push_back(read_argument(object, given.size()));
    PyObject* keyword = nullptr;
    PyObject* object = nullptr;
    for (Py_ssize_t at = 0; PyDict_Next(named, &at, &keyword, &object) != 0;) {
      keywords.push_back(keyword);
      given.push_back(read_argument(object, given.size()));
    }
  }

  Reference key(PyObject* open, PyObject* kept = nullptr) const {
    Key key(open, kept);
    const size_t positional = given.size() - keywords.size();
    for (size_t n = 0; n < given.size(); ++n) key.add(given[n], n, n < positional ? nullptr : keywords[n - positional]);
    return key.finish();
  }
};

/// An entry is a plan, and a list of the objects whose addresses are in its key.
Reference find_entry(PyObject* callee, PyObject* plans, PyObject* open, PyObject* positional, PyObject* named,
                     const Request& request) {
  if (const Reference key = request.key(open)) {
    if (PyObject* entry = PyDict_GetItem(plans, key.get())) return Reference::share(entry);
  }
  const Reference plan = call(attribute(callee, "_plan").get(), positional, named);
  Reference entry = make_value("(O[])", plan.get());
  PyObject* own_open = PyTuple_GetItem(plan.get(), kOpen);
  if (const Reference key =
          own_open != Py_None ? request.key(own_open, PyTuple_GetItem(entry.get(), 1)) : Reference()) {
    if (PyDict_Size(plans) >= kMostPlans) PyDict_Clear(plans);
    if (PyDict_SetItem(plans, key.get(), entry.get()) != 0) throw PythonError{};
  }
  return entry;
}

bool is_watched(PyObject* watchers) {
  for (PyObject* watcher : Items(watchers)) {
    if (PyObject_IsTrue(call(watcher).get()) != 0) return true;
  }
  return false;
}

Reference run(PyObject* plan, std::vector<Given>& given) {
  const auto field = [plan](Field which) { return PyTuple_GetItem(plan, which); };
  const Py_ssize_t count = PyTuple_Size(field(kMakers));
  Reference outputs = Reference::own(PyTuple_New(count));
  for (Py_ssize_t n = 0; n < count; ++n)
    PyTuple_SetItem(outputs.get(), n, call(PyTuple_GetItem(field(kMakers), n)).release());

  // A source counts through the given arguments, then the defaults, then the outputs.
  const Py_ssize_t defaults = PyTuple_Size(field(kDefaults));
  std::vector<Given> arguments;
  arguments.reserve(PyTuple_Size(field(kSources)));
  for (PyObject* source : Items(field(kSources))) {
    const Py_ssize_t index = PyLong_AsSsize_t(source);
    const Py_ssize_t extra = index - std::ssize(given);
    if (extra < 0) {
      arguments.push_back(std::move(given[index]));
    } else {
      PyObject* object = extra < defaults ? PyTuple_GetItem(field(kDefaults), extra)
                                          : PyTuple_GetItem(outputs.get(), extra - defaults);
      arguments.push_back(read_argument(object, arguments.size()));
    }
  }
  const auto bump_versions = [&] {
    if (PyTuple_Size(field(kWritten)) == 0) return;
    const Reference written = Reference::own(PyList_New(0));
    for (PyObject* position : Items(field(kWritten)))
      PyList_Append(written.get(), arguments[PyLong_AsSsize_t(position)].object);
    call(field(kBump), written.get());
  };
  try {
    launch(kernel_of(field(kKernel)), arguments, stream_of(call(field(kStream)).get()));
  } catch (const Fault&) {
    bump_versions();
    throw;
  }
  bump_versions();
  if (count == 1) return Reference::share(PyTuple_GetItem(outputs.get(), 0));
  return count == 0 ? Reference::share(Py_None) : call(field(kGather), outputs.get());
}

/// dispatch(callee, plans, open, positional, named)
Reference dispatch(PyObject* arguments) {
  const auto argument = [arguments](int n) { return PyTuple_GetItem(arguments, n); };
  if (PyTuple_Size(arguments) != 5 || !PyDict_Check(argument(1)) || !PyDict_Check(argument(4)))
    throw UsageError("dispatch takes a callee, its plans, its open numbers, a tuple and a dict");
  Request request(argument(3), argument(4));
  const Reference entry = find_entry(argument(0), argument(1), argument(2), argument(3), argument(4), request);
  PyObject* plan = PyTuple_GetItem(entry.get(), 0);
  if (PyTuple_GetItem(plan, kKernel) != Py_None && !is_watched(PyTuple_GetItem(plan, kWatchers)))
    return run(plan, request.given);
  return call(PyTuple_GetItem(plan, kCall), argument(3), argument(4));
}

/// launch(kernel, arguments, stream)
Reference launch_once(PyObject* arguments) {
  PyObject* kernel = nullptr;
  PyObject* objects = nullptr;
  PyObject* stream = nullptr;
  parse(arguments, "OOO", &kernel, &objects, &stream);
  std::vector<Given> given = read_arguments(objects);
  launch(kernel_of(kernel), given, stream_of(stream));
  return Reference::share(Py_None);
}

/// The same for a kernel on the interpreter, which is given copies of the tensors that lie on a device.
Reference simulate(PyObject* arguments) {
  PyObject* capsule = nullptr;
  PyObject* objects = nullptr;
  PyObject* stream = nullptr;
  parse(arguments, "OOO", &capsule, &objects, &stream);
  const Kernel& kernel = kernel_of(capsule);
  std::vector<Given> given = read_arguments(objects);
  HostCopies copies(given, stream_of(stream));
  launch(kernel, given, nullptr);
  copies.write_back(kernel.parameters());
  return Reference::share(Py_None);
}

/// synchronize(kernel, stream)
Reference synchronize(PyObject* arguments) {
  PyObject* kernel = nullptr;
  PyObject* handle = nullptr;
  parse(arguments, "OO", &kernel, &handle);
  Device& device = kernel_of(kernel).device();
  Stream stream = stream_of(handle);
  {
    const Unlocked unlocked;
    device.synchronize(stream);
  }
  return Reference::share(Py_None);
}

}  // namespace

void add_calls(PyObject* module) {
  static PyMethodDef functions[] = {function<dispatch>("dispatch"),
                                    function<launch_once>("launch"),
                                    function<simulate>("simulate"),
                                    function<synchronize>("synchronize"),
                                    {}};
  if (PyModule_AddFunctions(module, functions) != 0) throw PythonError{};
}

}  // namespace tilec::python
