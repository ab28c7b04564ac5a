#include "tools/python/native/plan.h"

namespace tilec::python {
namespace {

constexpr size_t kMostQuickParameters = 64;

}  // namespace

Plan::Plan(PyObject* fields) {
  PyObject* kernel = nullptr;
  PyObject* sources = nullptr;
  PyObject* defaults = nullptr;
  PyObject* makers = nullptr;
  PyObject* watchers = nullptr;
  PyObject* written = nullptr;
  parse(fields, "OOOOOOOOOOO", &call_, &open_, &kernel, &sources, &defaults, &makers, &current_stream_, &watchers,
        &written, &bump_versions_, &gather_);
  if (kernel != Py_None) held_ = &held_kernel_of(kernel);
  for (PyObject* source : Items(sources)) sources_.push_back(PyLong_AsSize_t(source));
  for (PyObject* value : Items(defaults)) defaults_.push_back(value);
  for (PyObject* maker : Items(makers)) makers_.push_back(maker);
  for (PyObject* watcher : Items(watchers)) watchers_.push_back(watcher);
  for (PyObject* position : Items(written)) written_.push_back(sources_.at(PyLong_AsSize_t(position)));
}

Reference Plan::run(std::vector<Given>& given, PyObject* positional, PyObject* named) {
  const auto is_on = [](PyObject* watcher) { return PyObject_IsTrue(call(watcher).get()) != 0; };
  if (held_ == nullptr || std::ranges::any_of(watchers_, is_on)) return call(call_, positional, named);

  for (PyObject* value : defaults_) given.push_back(read_argument(value, given.size()));
  const Reference outputs = make_tuple_of(makers_, [&](PyObject* maker) {
    Reference output = call(maker);
    given.push_back(glance_at(output.get(), given.size(), /*is_new=*/true));
    return output;
  });
  Stream stream = stream_of(call(current_stream_).get());
  try {
    if (!relaunches(given, stream)) launch_and_remember(given, stream);
  } catch (const Fault&) {
    bump_versions(given);
    throw;
  }
  bump_versions(given);
  if (makers_.size() > 1) return call(gather_, outputs.get());
  return Reference::share(makers_.empty() ? Py_None : given.back().object);
}

bool Plan::relaunches(std::span<const Given> given, Stream stream) const {
  const std::shared_ptr<const Last> last = last_;  // another thread may replace it during the launch
  if (!last) return false;
  for (const auto& [source, number] : last->numbers) {
    if (given[source].number.dtype != number.dtype || given[source].number.bits != number.bits) return false;
  }
  std::array<uint64_t, kMostQuickParameters> addresses;
  std::ranges::transform(sources_, addresses.begin(), [&](size_t source) { return given[source].address(); });
  const Unlocked others_run;
  return last->relaunch(std::span(addresses).first(sources_.size()), stream);
}

void Plan::launch_and_remember(std::span<const Given> given, Stream stream) {
  std::vector<Given> arguments;
  arguments.reserve(sources_.size());
  Last last;
  for (const size_t source : sources_) {
    arguments.push_back(given[source]);
    if (given[source].kind == Given::Kind::Number) last.numbers.emplace_back(source, given[source].number);
  }
  arguments = held_->taking(std::move(arguments));
  launch(held_->kernel, arguments, stream);
  if (sources_.size() <= kMostQuickParameters) last.relaunch = held_->kernel.relaunch(values_of(arguments));
  if (last.relaunch) last_ = std::make_shared<Last>(std::move(last));
}

void Plan::bump_versions(std::span<const Given> given) const {
  if (written_.empty()) return;
  const auto tensor_at = [&](size_t source) { return Reference::share(given[source].object); };
  call(bump_versions_, make_tuple_of(written_, tensor_at).get());
}

}  // namespace tilec::python
