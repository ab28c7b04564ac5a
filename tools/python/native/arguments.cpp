#include "tools/python/native/arguments.h"

#include "src/support/errors.h"
#include "tilec/c_api.h"

namespace tilec::python {
namespace {

constexpr const char* kExchange = "dlpack_exchange_api";
constexpr Py_ssize_t kMostRememberedTypes = 256;

/// The start of DLPack 1's DLPackExchangeAPI, which its 0.6 header lacks.
struct Exchange {
  uint32_t major;
  uint32_t minor;
  const void* previous;
  const void* owning_functions[3];
  int (*view)(void* object, DLTensor* tensor);
};

/// What `tilec._tensors.reader_for` says of a type.
Reference reader_for(PyTypeObject* type) {
  static PyObject* const known = PyDict_New();
  auto* key = reinterpret_cast<PyObject*>(type);
  if (PyObject* reader = PyDict_GetItem(known, key)) return Reference::share(reader);
  Reference reader = call(imported("tilec._tensors", "reader_for").get(), key);
  if (PyDict_Size(known) >= kMostRememberedTypes) PyDict_Clear(known);
  if (PyDict_SetItem(known, key, reader.get()) != 0) throw PythonError{};
  return reader;
}

Argument integer_of(PyObject* object) {
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow == 0) return Scalar::from_int(DType::Int64, value);
  const unsigned long long large = PyLong_AsUnsignedLongLong(object);
  if (PyErr_Occurred() == nullptr) return Scalar{DType::UInt64, large};
  PyErr_Clear();
  return {};
}

bool read_builtin(PyObject* object, Given& given) {
  if (PyLong_CheckExact(object) || PyBool_Check(object)) {
    given.value = integer_of(object);
  } else if (PyFloat_CheckExact(object)) {
    given.value = Scalar::from_double(DType::Float64, PyFloat_AsDouble(object));
  } else if (object != Py_None) {
    return false;
  }
  return true;
}

/// False for a tensor that is out of the ordinary, of which the slower reader can say more.
bool read_from_pytorch(PyObject* capsule, Given& given) {
  static PyObject* const is_neg = PyUnicode_InternFromString("is_neg");
  static PyObject* const requires_grad = PyUnicode_InternFromString("requires_grad");
  const auto* exchange = static_cast<const Exchange*>(PyCapsule_GetPointer(capsule, kExchange));
  DLTensor view;
  if (exchange == nullptr || exchange->major != 1 || exchange->view == nullptr ||
      exchange->view(given.object, &view) != 0) {
    PyErr_Clear();
    return false;
  }
  try {
    given.value = Tensor::borrow(view);
  } catch (const Diagnostic&) {
    return false;
  }
  if (Reference::own(PyObject_GetAttr(given.object, requires_grad)).get() == Py_True)
    given.flags = Given::kRequiresGrad;
  return Reference::own(PyObject_CallMethodObjArgs(given.object, is_neg, nullptr)).get() == Py_False;
}

void read_capsule(PyObject* capsule, Given& given) {
  if (PyCapsule_IsValid(capsule, "dltensor") != 0) {
    given.value = Tensor::borrow(*static_cast<const DLTensor*>(PyCapsule_GetPointer(capsule, "dltensor")));
    return;
  }
  const void* managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
  if (managed == nullptr) throw PythonError{};
  TilecArgument argument;
  if (tilec_borrow_versioned(managed, &argument) != TILEC_OK) {
    PyErr_SetString(imported("tilec._errors", "Diagnostic").get(), tilec_last_error());
    throw PythonError{};
  }
  given.value = Tensor::borrow(argument.as.tensor);
  given.flags = argument.kind == TILEC_READ_ONLY_TENSOR ? Given::kReadOnly : 0;
}

Extents extents_of(PyObject* tuple) {
  Extents extents;
  for (PyObject* extent : Items(tuple)) extents.push_back(PyLong_AsLongLong(extent));
  if (PyErr_Occurred() != nullptr) throw PythonError{};
  return extents;
}

void read_description(PyObject* description, size_t position, Given& given) {
  unsigned long long address = 0;
  const char* name = nullptr;
  PyObject* shape = nullptr;
  PyObject* strides = nullptr;
  int kind = 0;
  int number = 0;
  parse(description, "KsOO(ii)b", &address, &name, &shape, &strides, &kind, &number, &given.flags);
  const std::optional<DType> dtype = parse_dtype(name);
  if (!dtype) throw error({}, "argument {} holds {}, which a kernel cannot take", position + 1, name);
  Extents extents = extents_of(shape);
  Extents steps = extents_of(strides);
  given.value = Tensor::borrow({.data = std::bit_cast<void*>(address),
                                .device = {static_cast<DLDeviceType>(kind), number},
                                .ndim = static_cast<int>(extents.size()),
                                .dtype = to_dlpack(*dtype),
                                .shape = extents.data(),
                                .strides = steps.data()});
}

}  // namespace

Given read_argument(PyObject* object, size_t position) {
  Given given{object};
  if (read_builtin(object, given)) return given;
  const Reference reader = reader_for(Py_TYPE(object));
  if (reader.get() == Py_None) return given;
  PyObject* exchange = PyTuple_GetItem(reader.get(), 0);
  if (exchange != Py_None && read_from_pytorch(exchange, given)) return given;
  given.lender = call(PyTuple_GetItem(reader.get(), 1), object);
  if (PyTuple_Check(given.lender.get())) {
    read_description(given.lender.get(), position, given);
  } else if (!read_builtin(given.lender.get(), given)) {
    read_capsule(given.lender.get(), given);
  }
  return given;
}

std::vector<Given> read_arguments(PyObject* tuple) {
  std::vector<Given> all;
  for (PyObject* object : Items(tuple)) {
    all.push_back(read_argument(object, all.size()));
    if (all.back().is_usable()) continue;
    if (PyLong_Check(object)) throw error({}, "argument {} does not fit in 64 bits", all.size());
    const Reference name = attribute(reinterpret_cast<PyObject*>(Py_TYPE(object)), "__name__");
    PyErr_Format(PyExc_TypeError, "a kernel takes tensors, numbers and None, not a %U", name.get());
    throw PythonError{};
  }
  return all;
}

Arguments values_of(const std::vector<Given>& given) {
  Arguments values;
  for (const Given& each : given) values.push_back(each.value);
  return values;
}

Stream stream_of(PyObject* handle) {
  Stream stream = PyLong_AsVoidPtr(handle);
  if (stream == nullptr && PyErr_Occurred() != nullptr) throw PythonError{};
  return stream;
}

void launch(const Kernel& kernel, std::span<Given> given, Stream stream) {
  const std::vector<Parameter>& parameters = kernel.parameters();
  Arguments values;
  values.reserve(given.size());
  for (Given& each : given) {
    const size_t n = values.size();
    if ((each.flags & Given::kReadOnly) != 0 && n < parameters.size() && parameters[n].written)
      throw error(parameters[n].buffer.span(), "the kernel writes '{}', whose argument is read-only",
                  parameters[n].name);
    values.push_back(std::move(each.value));
  }
  const Unlocked unlocked;
  kernel.launch(values, stream);
}

}  // namespace tilec::python
