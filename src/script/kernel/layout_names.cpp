// The names of the language for layouts, and the fitting of a user's function to a FragmentLayout.

#include <set>

#include "src/arith/evaluate.h"
#include "src/builder/state.h"
#include "src/script/kernel/trace.h"

namespace tilec::script {
namespace {

using Numbers = std::vector<int64_t>;

constexpr int64_t kMostPlaces = int64_t{1} << 18;

/// Fits digits to the thread that a user gives each element. The last axis of the domain is the replica number.
/// Which register holds an element cannot be seen from a kernel, so slots are only checked for collisions.
class Fitter {
 public:
  Fitter(Evaluator& ev, Numbers domain, Vars vars, Expr thread, Exprs slot)
      : ev_(ev),
        domain_(std::move(domain)),
        vars_(std::move(vars)),
        thread_(std::move(thread)),
        slot_(std::move(slot)) {}

  FragmentLayout run() {
    first_thread_ = value_at(thread_, Numbers(domain_.size()));
    if (first_thread_ < 0) throw misfit(Numbers(domain_.size()));
    for (int axis = static_cast<int>(domain_.size()); axis-- > 0;) add_digits(axis);
    std::vector<Digit> threads;
    int64_t count = 1;
    for (const auto& [step, digit] : thread_digits_) {
      // Threads past the end of an axis hold padding.
      const bool may_widen = !threads.empty() && threads.back().axis != Digit::kReplica &&
                             threads.back().radix * threads.back().stride >= domain_[threads.back().axis];
      if (may_widen && step > count && step % (count / threads.back().radix) == 0) {
        threads.back().radix = step / (count / threads.back().radix);
        count = step;
      }
      if (step != count) throw misfit(along(digit.axis, digit.stride));
      threads.push_back(is_replica(digit.axis) ? Digit{Digit::kReplica, digit.radix, 0} : digit);
      count *= digit.radix;
    }
    FragmentLayout layout(Numbers(domain_.begin(), domain_.end() - 1), threads, registers_, first_thread_);
    check(layout);
    return layout;
  }

 private:
  bool is_replica(int axis) const { return axis + 1 == std::ssize(domain_); }

  Numbers along(int axis, int64_t index) const {
    Numbers point(domain_.size());
    point[axis] = index;
    return point;
  }

  int64_t value_at(const Expr& expr, const Numbers& point) const {
    const auto value = evaluate(expr, vars_, point);
    if (!value) throw ev_.fail("a fragment layout must be an integer function of the indices alone");
    return *value;
  }

  static std::string show(const Numbers& point) {
    std::vector<std::string> parts;
    for (size_t axis = 0; axis + 1 < point.size(); ++axis) parts.push_back(std::to_string(point[axis]));
    return fmt::format("[{}]", join(parts));
  }

  Diagnostic misfit(const Numbers& point) const {
    return ev_
        .fail("this layout puts element {} in thread {}, which breaks the pattern of the others", show(point),
              value_at(thread_, point))
        .help("the thread number must be made of whole digits of the indices, as in i % 8 * 4 + j // 2 % 4");
  }

  void add_digits(int axis) {
    for (int64_t stride = 1; stride < domain_[axis];) {
      const auto moved = [&](int64_t steps) { return value_at(thread_, along(axis, steps * stride)) - first_thread_; };
      const int64_t step = moved(1);
      int64_t radix = 2;
      while (radix * stride < domain_[axis] && moved(radix) == radix * step) ++radix;
      if (step != 0) thread_digits_.emplace(step, Digit{axis, radix, stride});
      if (step == 0 && !is_replica(axis)) registers_.push_back({axis, radix, stride});
      stride *= radix;
    }
  }

  void check(const FragmentLayout& layout) const {
    std::map<Numbers, Numbers> holders;
    Numbers point(domain_.size());
    for (bool has_more = true; has_more;) {
      Numbers place{value_at(thread_, point)};
      if (!layout.holds(place[0], std::span(point).first(point.size() - 1))) throw misfit(point);
      for (const Expr& index : slot_) place.push_back(value_at(index, point));
      const Numbers& holder = slot_.empty() ? point : holders.emplace(place, point).first->second;
      if (!std::equal(point.begin(), point.end() - 1, holder.begin())) {
        throw ev_
            .fail("this layout stores two elements in one register: {} and {} both map to thread {}, slot {}",
                  show(holder), show(point), place[0], place[1])
            .help("make the slot differ for elements that share a thread");
      }
      size_t axis = point.size();
      while (axis > 0 && ++point[axis - 1] == domain_[axis - 1]) point[--axis] = 0;
      has_more = axis > 0;
    }
  }

  Evaluator& ev_;
  Numbers domain_;
  Vars vars_;
  Expr thread_;
  Exprs slot_;
  int64_t first_thread_ = 0;
  std::multimap<int64_t, Digit> thread_digits_;  ///< by how far a step moves the thread number
  std::vector<Digit> registers_;
};

Values index_values(Evaluator& ev, size_t count, Vars& vars) {
  Values values;
  for (size_t axis = 0; axis < count; ++axis) values.push_back(ev.device(vars.emplace_back(fmt::format("i{}", axis))));
  return values;
}

Value fragment(Evaluator& ev, Args args) {
  Numbers domain;
  for (const Expr& extent : ev.to_exprs(args["shape"])) domain.push_back(ev.to_int(ev.device(extent)));
  domain.push_back(args.integer("replicate", 1));
  int64_t places = 1;
  for (const int64_t extent : domain) {
    if (extent < 1 || extent > kMostPlaces / places)
      throw ev.fail("a fragment layout must have 1 to {} elements, replicas included", kMostPlaces);
    places *= extent;
  }
  ev.charge(places / 8);
  Vars vars;
  Values indices = index_values(ev, domain.size(), vars);
  const Values element(indices.begin(), indices.end() - 1);
  if (domain.back() == 1) indices.pop_back();
  Values place;
  if (args.has("forward_fn")) {
    place = ev.items(ev.plain(ev.call(args["forward_fn"], indices)));
    if (place.size() != 2) throw ev.fail("forward_fn must give a thread and a slot");
  } else {
    if (!args.has("forward_thread_fn")) throw ev.fail("T.Fragment needs forward_fn or forward_thread_fn");
    place = {ev.call(args["forward_thread_fn"], indices),
             args.has("forward_index_fn") ? ev.call(args["forward_index_fn"], element) : ev.tuple({})};
  }
  auto* layout = ev.make<LayoutValue>();
  layout->fragment = Fitter(ev, domain, vars, ev.to_expr(place[0]), ev.to_exprs(place[1])).run();
  return layout;
}

Value storage_layout(Evaluator& ev, size_t rank, const Value& function) {
  auto* layout = ev.make<LayoutValue>();
  layout->stored_at = ev.to_exprs(ev.call(function, index_values(ev, rank, layout->indices)));
  layout->is_row_major = std::ranges::equal(layout->stored_at, layout->indices,
                                            [](const Expr& at, const Var& index) { return at.same_as(index); });
  return layout;
}

void refuse_collisions(Evaluator& ev, const Buffer& buffer, const LayoutValue& layout) {
  const auto placement = T::placement_of(buffer, layout.indices, layout.stored_at);
  if (!placement) return;
  std::unordered_map<int64_t, int64_t> holders;
  for (int64_t element = 0; element < std::ssize(placement->offsets); ++element) {
    const int64_t holder = holders.emplace(placement->offsets[element], element).first->second;
    if (holder == element) continue;
    const auto show = [&](int64_t position) { return T::show_shape(T::coordinates_of(position, buffer->shape)); };
    throw ev.fail("this layout stores two elements of '{}' in one place: {} and {}", buffer->name, show(holder),
                  show(element));
  }
}

// Layouts on shared or local memory wait until all the uses of their buffers are known.
Value annotate_layout(Evaluator& ev, Args args) {
  if (!args["layout_map"].is<Table>()) throw args.wrong("layout_map", "a dict");
  for (const auto& [key, given] : std::vector(args["layout_map"].as<Table>()->entries)) {
    if (!key.is<TileValue>()) throw ev.wrong_type(key, "a buffer");
    const Buffer buffer = key.as<TileValue>()->tile->buffer();
    const Value value = given.type_name() == "function" ? storage_layout(ev, buffer->shape.size(), given) : given;
    const auto* layout = value.as<LayoutValue>();
    if (is_shared(buffer->scope) || buffer->scope == Scope::Local) {
      ev.builder();
      if (layout != nullptr && layout->is_row_major) continue;
      if (layout != nullptr) refuse_collisions(ev, buffer, *layout);
      ev.trace->rearranged.emplace_back(buffer, layout);
      continue;
    }
    const bool is_fragment = buffer->scope == Scope::Fragment;
    if (layout == nullptr || (is_fragment ? !layout->fragment : layout->stored_at.empty())) {
      throw ev.wrong_type(
          value, fmt::format("a {} for '{}'", is_fragment ? "T.Fragment" : "T.Layout with a function", buffer->name));
    }
    is_fragment ? ev.builder().set_layout(buffer, *layout->fragment)
                : ev.builder().set_storage_order(buffer, layout->indices, layout->stored_at);
  }
  return {};
}

template <int64_t kLeast, int64_t kMost>
Value swizzle(Evaluator& ev, Args args) {
  auto* layout = ev.make<LayoutValue>();
  // What further arguments select is not followed.
  if (args.rest.size() == 1 && args.extra.empty())
    std::tie(layout->least_swizzle, layout->most_swizzle) = std::pair(kLeast, kMost);
  return layout;
}

Value linear_layout(Evaluator& ev, Args /*args*/) {
  auto* layout = ev.make<LayoutValue>();
  layout->is_row_major = true;
  return layout;
}

// The first three are names of every dialect.
constexpr Native kLayoutNames[] = {
    {"Fragment", "shape forward_fn? forward_thread_fn? replicate? forward_index_fn?", fragment},
    {"Layout", "shape forward_fn",
     [](Evaluator& ev, Args args) {
       return storage_layout(ev, ev.to_exprs(args["shape"]).size(), args["forward_fn"]);
     }},
    {"annotate_layout", "layout_map", annotate_layout},
    {"make_mma_swizzle_layout", "* **", swizzle<64, 128>},
    {"make_swizzled_layout", "* **", swizzle<64, 128>},
    {"make_wgmma_swizzled_layout", "* **", swizzle<32, 128>},
    {"make_full_bank_swizzled_layout", "* **", swizzle<128, 128>},
    {"make_half_bank_swizzled_layout", "* **", swizzle<64, 64>},
    {"make_quarter_bank_swizzled_layout", "* **", swizzle<32, 32>},
    {"make_linear_layout", "* **", linear_layout},
};

}  // namespace

std::optional<FragmentLayout> loop_layout_of(Args args) {
  if (!args.has("loop_layout")) return std::nullopt;
  const auto* layout = args["loop_layout"].as<LayoutValue>();
  if (layout == nullptr || !layout->fragment) throw args.wrong("loop_layout", "a T.Fragment");
  return layout->fragment;
}

std::span<const Native> layout_names() { return kLayoutNames; }

}  // namespace tilec::script
