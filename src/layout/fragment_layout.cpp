#include "tilec/layout/fragment_layout.h"

#include <algorithm>
#include <stdexcept>

namespace tilec {
namespace {

int64_t product_of(const std::vector<Digit>& digits, std::optional<int> axis = std::nullopt) {
  int64_t product = 1;
  for (const Digit& digit : digits) {
    if (!axis || digit.axis == *axis) product *= digit.radix;
  }
  return product;
}

/// Drops digits of radix 1 and joins neighbours that count as one.
std::vector<Digit> canonical(const std::vector<Digit>& digits) {
  std::vector<Digit> joined;
  for (Digit digit : digits) {
    if (digit.radix < 1) throw std::invalid_argument("a layout's digit needs a positive radix");
    if (digit.radix == 1) continue;
    if (digit.axis == Digit::kReplica) digit.stride = 0;
    const bool continues = !joined.empty() && joined.back().axis == digit.axis &&
                           joined.back().stride * joined.back().radix == digit.stride;
    if (continues) {
      joined.back().radix *= digit.radix;
    } else {
      joined.push_back(digit);
    }
  }
  return joined;
}

void check_axis(std::vector<Digit> digits, int axis, int64_t extent) {
  std::erase_if(digits, [&](const Digit& digit) { return digit.axis != axis; });
  std::ranges::sort(digits, {}, &Digit::stride);
  int64_t covered = 1;
  for (const Digit& digit : digits) {
    if (digit.stride != covered) throw std::invalid_argument("a layout's digits overlap or leave a gap");
    covered *= digit.radix;
  }
  if (covered < extent) throw std::invalid_argument("a layout's digits do not cover its shape");
}

void add_digits(const std::vector<Digit>& digits, int64_t number, std::vector<int64_t>& element) {
  for (const Digit& digit : digits) {
    if (digit.axis != Digit::kReplica) element[digit.axis] += number % digit.radix * digit.stride;
    number /= digit.radix;
  }
}

}  // namespace

FragmentLayout::FragmentLayout(std::vector<int64_t> shape, std::vector<Digit> threads, std::vector<Digit> registers,
                               int64_t first_thread)
    : shape_(std::move(shape)),
      threads_(canonical(threads)),
      registers_(canonical(registers)),
      first_thread_(first_thread) {
  std::vector<Digit> all = threads_;
  all.insert(all.end(), registers_.begin(), registers_.end());
  const auto is_stray = [&](const Digit& digit) { return digit.axis < Digit::kReplica || digit.axis >= rank(); };
  if (std::ranges::any_of(all, is_stray) || product_of(registers_, Digit::kReplica) != 1) {
    throw std::invalid_argument("a layout's digit names an axis that the shape lacks");
  }
  for (int axis = 0; axis < rank(); ++axis) check_axis(all, axis, shape_[axis]);
}

int64_t FragmentLayout::thread_count() const { return product_of(threads_); }
int64_t FragmentLayout::register_count() const { return product_of(registers_); }
int64_t FragmentLayout::replicas() const { return product_of(threads_, Digit::kReplica); }

int64_t FragmentLayout::padded_extent(int axis) const {
  return product_of(threads_, axis) * product_of(registers_, axis);
}

bool FragmentLayout::is_padded() const {
  for (int axis = 0; axis < rank(); ++axis) {
    if (padded_extent(axis) != shape_[axis]) return true;
  }
  return false;
}

std::optional<std::vector<int64_t>> FragmentLayout::element_at(int64_t thread, int64_t reg) const {
  if (thread < first_thread_ || thread >= first_thread_ + thread_count()) return std::nullopt;
  std::vector<int64_t> element(shape_.size());
  add_digits(threads_, thread - first_thread_, element);
  add_digits(registers_, reg, element);
  for (int axis = 0; axis < rank(); ++axis) {
    if (element[axis] >= shape_[axis]) return std::nullopt;
  }
  return element;
}

int64_t FragmentLayout::register_of(std::span<const int64_t> element) const {
  int64_t reg = 0;
  int64_t weight = 1;
  for (const Digit& digit : registers_) {
    reg += element[digit.axis] / digit.stride % digit.radix * weight;
    weight *= digit.radix;
  }
  return reg;
}

bool FragmentLayout::holds(int64_t thread, std::span<const int64_t> element) const {
  int64_t rest = thread - first_thread_;
  if (rest < 0) return false;
  for (const Digit& digit : threads_) {
    if (digit.axis != Digit::kReplica && element[digit.axis] / digit.stride % digit.radix != rest % digit.radix) {
      return false;
    }
    rest /= digit.radix;
  }
  return rest == 0;
}

}  // namespace tilec
