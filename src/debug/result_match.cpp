#include "src/debug/result_match.h"

#include <cmath>
#include <cstring>

#include "src/debug/drawn_inputs.h"

namespace tilec {
namespace {

/// Inputs are perturbed by this fraction of the tolerance, and the effect counts this many times.
constexpr double kPerturbationsPerTolerance = 8;
constexpr int kPerturbedRuns = 3;
/// Noise of more than this many tolerances could hide a fault.
constexpr double kMostTolerancesOfNoise = 8;
/// What one other order of atomics changes counts this many times.
constexpr double kOrderMargin = 4;

constexpr const char* kOrderDecides = "depends on the order in which threads run";

double distance(Scalar a, Scalar b) {
  if (a == b) return 0;
  const double x = a.as_double();
  const double y = b.as_double();
  if (!std::isfinite(x) || !std::isfinite(y)) return x == y || (std::isnan(x) && std::isnan(y)) ? 0 : HUGE_VAL;
  return std::max(std::abs(x - y), is_float(a.dtype) ? 0.0 : 1.0);
}

std::vector<uint64_t> sorted_bits(const Tensor& tensor) {
  std::vector<uint64_t> bits(tensor.size());
  for (int64_t n = 0; n < std::ssize(bits); ++n) bits[n] = tensor.get(n).bits;
  std::ranges::sort(bits);
  return bits;
}

class Matcher {
 public:
  explicit Matcher(const ResultPair& pair)
      : pair_(pair),
        precision_(pair.precision),
        is_float_(is_float(pair.want.dtype())),
        narrowest_(is_float_ ? std::ranges::min(precision_.narrowest, pair.want.dtype(), {}, digits_of)
                             : precision_.narrowest) {
    for (int64_t n = 0, size = pair.want.size(); n < size; ++n) {
      if (distance(pair.got.get(n), pair.want.get(n)) > 0) differing_.push_back(n);
    }
  }

  Match run() {
    if (differing_.empty()) return {};
    if (precision_.uses_old_values && order_decides()) return {.doubt = kOrderDecides};
    const bool is_atomic_sum = precision_.is_atomic_sum[pair_.parameter];
    if (!pair_.pass.changes_rounding && !is_atomic_sum) return failure();
    // Values far apart in magnitude cancel and absorb each other, so no tolerance suits their sums in another order.
    if (pair_.scale == Scale::Wide && pair_.pass.changes_rounding && precision_.has_sums) return {};

    const bool is_users = pair_.options.rtol || pair_.options.atol;
    const double order_noise = is_atomic_sum ? largest_distance(pair_.run_backward()) : 0;
    if (!is_users && order_noise == 0 && has_exact_sums()) return failure();
    choose_tolerance();
    keep_beyond([&](int64_t n) { return allowed_at(n); });
    if (pair_.scale >= Scale::Large) std::erase_if(differing_, [&](int64_t n) { return overflows_at(n); });
    if (differing_.empty()) return {};
    if (is_users && pair_.scale == Scale::Given) return failure();

    const bool is_gross = std::ranges::any_of(
        differing_, [&](int64_t n) { return error_at(n) > kMostTolerancesOfNoise * allowed_at(n); });
    if (pair_.scale != Scale::Wide) keep_beyond([&](int64_t n) { return allowed_at(n) + kOrderMargin * order_noise; });
    const char* cause = differing_.empty() ? kOrderDecides : "is too sensitive to rounding to be compared";
    for (int seed = 0; seed < kPerturbedRuns && !differing_.empty(); ++seed) drop_what_rounding_explains(seed);
    if (!differing_.empty()) return failure();
    return {.doubt = is_gross && pair_.scale == Scale::Given ? cause : ""};
  }

 private:
  Match failure() const {
    const int64_t first = differing_.front();
    return {Difference{std::ssize(differing_), first, pair_.got.get(first), pair_.want.get(first)}};
  }

  double error_at(int64_t n) const { return distance(pair_.got.get(n), pair_.want.get(n)); }

  double allowed_at(int64_t n) const {
    const double size = std::abs(pair_.want.get(n).as_double());
    return is_float_ && std::isfinite(size) ? tolerance_.atol + tolerance_.rtol * size : 0;
  }

  /// A sum in another order may overflow, or cease to.
  bool overflows_at(int64_t n) const { return precision_.has_sums && error_at(n) == HUGE_VAL; }

  template <class Limit>
  void keep_beyond(const Limit& limit) {
    std::erase_if(differing_, [&](int64_t n) { return error_at(n) <= limit(n); });
  }

  double largest_distance(const Tensor& other) const {
    double largest = 0;
    for (int64_t n = 0, size = other.size(); n < size; ++n) {
      if (const double apart = distance(other.get(n), pair_.want.get(n)); apart < HUGE_VAL)
        largest = std::max(largest, apart);
    }
    return largest;
  }

  bool order_decides() const {
    const Tensor backward = pair_.run_backward();
    const bool is_sum = precision_.is_atomic_sum[pair_.parameter];
    return compare(backward, pair_.want, is_sum ? default_tolerance(narrowest_, pair_.want) : Tolerance()) ||
           sorted_bits(pair_.got) == sorted_bits(pair_.want);
  }

  /// Whether small integers gave small integers, and the pass can only have reordered their sums.
  bool has_exact_sums() const {
    if (pair_.scale != Scale::Integers || !is_float_ || (pair_.pass.changes_rounding && !pair_.pass.gives))
      return false;
    const double limit = std::ldexp(1, digits_of(narrowest_) - 3);
    for (int64_t n = 0, size = pair_.want.size(); n < size; ++n) {
      const double value = pair_.want.get(n).as_double();
      if (value != std::trunc(value) || std::abs(value) > limit) return false;
    }
    return true;
  }

  /// The mean magnitude of what the run wrote stands for the size of the terms that cancel in an element near zero.
  void choose_tolerance() {
    double sum = 0;
    int64_t count = 0;
    for (int64_t n = 0, size = pair_.scale == Scale::Wide ? 0 : pair_.want.size(); n < size; ++n) {
      const Scalar value = pair_.want.get(n);
      if (value == pair_.initial.get(n) || !std::isfinite(value.as_double())) continue;
      sum += std::abs(value.as_double());
      ++count;
    }
    const double rtol = relative_tolerance(narrowest_);
    // Below the smallest normal number a type has fewer digits.
    const double floor = rtol * 4 / highest_value(narrowest_).as_double();
    const Tolerance usual{rtol, std::max(rtol * sum / static_cast<double>(std::max<int64_t>(count, 1)), floor)};
    tolerance_ = {pair_.options.rtol.value_or(usual.rtol), pair_.options.atol.value_or(usual.atol)};
    if (pair_.scale != Scale::Given)
      tolerance_ = {std::max(tolerance_.rtol, usual.rtol), std::max(tolerance_.atol, usual.atol)};
  }

  void drop_what_rounding_explains(uint64_t seed) {
    const double wanted = relative_tolerance(narrowest_) / kPerturbationsPerTolerance;
    double amount = wanted;
    const std::optional<Tensor> other = pair_.run_perturbed(amount, seed);
    if (!other) return;
    const double weight = kPerturbationsPerTolerance * (is_float_ ? wanted / amount : 1);
    keep_beyond([&](int64_t n) { return allowed_at(n) + weight * distance(other->get(n), pair_.want.get(n)); });
  }

  const ResultPair& pair_;
  const Precision& precision_;
  bool is_float_;
  DType narrowest_;
  Tolerance tolerance_;
  std::vector<int64_t> differing_;  ///< the elements that nothing has excused so far
};

}  // namespace

bool has_same_bytes(const Tensor& a, const Tensor& b) {
  return a.data() == b.data() || a.size() == 0 || std::memcmp(a.data(), b.data(), a.span_bytes()) == 0;
}

Match match_results(const ResultPair& pair) {
  return has_same_bytes(pair.got, pair.want) ? Match() : Matcher(pair).run();
}

}  // namespace tilec
