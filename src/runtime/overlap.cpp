#include "src/runtime/overlap.h"

// Two views share a byte if the sum of stride times index, over the axes of both and with the indices of the second
// counted from its end, can equal the distance from the first byte of the one to the last of the other. `tl_reaches`
// searches for such indices from the largest stride down; for slices of one array each axis has at most three
// candidates.

namespace tilec {
namespace {

/// Compiles its text, which is both C and C++, and keeps it as a string too.
#define TILEC_ALSO_AS_C(...) \
  __VA_ARGS__                \
  constexpr std::string_view kSource = #__VA_ARGS__;

// clang-format off
TILEC_ALSO_AS_C(
enum { TL_MOST_TERMS = 64, TL_MOST_TRIES = 1 << 16 };

typedef struct { uint64_t address; int64_t element_bytes; int rank; const int64_t* shape; const int64_t* strides; } tl_view;

/* The sums of `slack` or less and, for each term, `stride` times 0 to `most`. The strides descend. */
typedef struct { int count; int tries; int64_t slack; int64_t stride[TL_MOST_TERMS]; int64_t most[TL_MOST_TERMS]; } tl_sums;

static inline void tl_add_term(tl_sums* sums, int64_t stride, int64_t most) {
  int at = 0;
  if (stride == 0 || most == 0) return;
  while (at < sums->count && sums->stride[at] > stride) ++at;
  if (at < sums->count && sums->stride[at] == stride) {
    sums->most[at] += most;
  } else if (sums->count == TL_MOST_TERMS) {
    sums->tries = TL_MOST_TRIES;
  } else {
    for (int n = sums->count++; n > at; --n) {
      sums->stride[n] = sums->stride[n - 1];
      sums->most[n] = sums->most[n - 1];
    }
    sums->stride[at] = stride;
    sums->most[at] = most;
  }
}

static inline void tl_start_sums(tl_sums* sums, int64_t slack) {
  sums->count = 0;
  sums->tries = 0;
  sums->slack = slack;
}

static inline int64_t tl_stride_bytes(tl_view view, int axis) {
  int64_t dense = view.element_bytes;
  if (view.shape[axis] == 1) return 0;
  if (view.strides) return view.strides[axis] * view.element_bytes;
  for (int later = axis + 1; later < view.rank; ++later) dense *= view.shape[later];
  return dense;
}

/* Adds the axes from `first` on, and gives the bytes from the first element that they reach to the last. */
static inline int64_t tl_add_axes(tl_sums* sums, tl_view view, int first) {
  int64_t reach = 0;
  for (int axis = first; axis < view.rank; ++axis) {
    tl_add_term(sums, tl_stride_bytes(view, axis), view.shape[axis] - 1);
    reach += tl_stride_bytes(view, axis) * (view.shape[axis] - 1);
  }
  return reach;
}

static inline int tl_reaches(tl_sums* sums, int term, int64_t total) {
  int64_t rest = sums->slack;
  int64_t divisor = 0;
  if (++sums->tries > TL_MOST_TRIES) return 1;
  if (total < 0 || term == sums->count) return total >= 0 && total <= sums->slack;
  for (int n = term + 1; n < sums->count; ++n) rest += sums->stride[n] * sums->most[n];
  /* The terms up to each n give multiples of their common divisor, so the later ones must make up the remainder. */
  int64_t later = rest;
  for (int n = term; n < sums->count; ++n) {
    if (n > term) later -= sums->stride[n] * sums->most[n];
    for (int64_t other = sums->stride[n]; other != 0;) {
      const int64_t remainder = divisor % other;
      divisor = other;
      other = remainder;
    }
    if (total % divisor > later) return 0;
  }
  const int64_t stride = sums->stride[term];
  for (int64_t index = total / stride < sums->most[term] ? total / stride : sums->most[term];
       index >= 0 && total - index * stride <= rest; --index) {
    if (tl_reaches(sums, term + 1, total - index * stride)) return 1;
  }
  return 0;
}

static inline int tl_is_empty(tl_view view) {
  for (int axis = 0; axis < view.rank; ++axis) {
    if (view.shape[axis] == 0) return 1;
  }
  return 0;
}

static inline int tl_overlap(tl_view a, tl_view b) {
  tl_sums sums;
  if (tl_is_empty(a) || tl_is_empty(b)) return 0;
  tl_start_sums(&sums, a.element_bytes + b.element_bytes - 2);
  const uint64_t a_end = a.address + tl_add_axes(&sums, a, 0) + a.element_bytes;
  const uint64_t b_end = b.address + tl_add_axes(&sums, b, 0) + b.element_bytes;
  return a.address < b_end && b.address < a_end && tl_reaches(&sums, 0, (int64_t)(b_end - 1 - a.address));
}

/* Two elements differ first along some axis, by 1 or more there and by anything along the later ones. */
static inline int tl_overlaps_itself(tl_view view) {
  for (int axis = 0; axis < view.rank && !tl_is_empty(view); ++axis) {
    tl_sums sums;
    if (view.shape[axis] == 1) continue;
    tl_start_sums(&sums, 0);
    tl_add_term(&sums, tl_stride_bytes(view, axis), view.shape[axis] - 2);
    tl_add_axes(&sums, view, axis + 1);
    if (tl_reaches(&sums, 0, tl_add_axes(&sums, view, axis + 1) - tl_stride_bytes(view, axis))) return 1;
  }
  return 0;
}
)
// clang-format on

tl_view view_of(const Tensor& tensor) {
  return {reinterpret_cast<uintptr_t>(tensor.data()), bytes_of(tensor.dtype()), static_cast<int>(tensor.shape().size()),
          tensor.shape().data(), tensor.strides().data()};
}

}  // namespace

bool may_overlap(const Tensor& a, const Tensor& b) { return tl_overlap(view_of(a), view_of(b)) != 0; }
bool may_overlap_itself(const Tensor& tensor) { return tl_overlaps_itself(view_of(tensor)) != 0; }
std::string_view overlap_source() { return kSource; }

}  // namespace tilec
