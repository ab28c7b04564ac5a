#include <cmath>
#include <cstring>

#include "src/interp/block.h"
#include "src/support/errors.h"
#include "tilec/ir/machine.h"
#include "tilec/ir/op.h"

namespace tilec::interp {
namespace {

/// Runs the model of one op, a warp at a time. A Pointer's `buffer` is the Site of its Address.
///
/// A model computes on plain bytes, so garbage is followed through it as NaN: the model reads garbage as NaN, and once
/// it has, each NaN that it writes is garbage. A matrix instruction thus spoils only the rows that had garbage.
class WarpMachine final : public Machine {
 public:
  WarpMachine(Block& block, const Instruction& instruction)
      : block_(block),
        registers_(block.registers),
        synchroniser_(block.synchroniser),
        instruction_(instruction),
        operations_(block.options.warp_size),
        results_(block.options.warp_size) {}

  void run(const Op& op, const Lanes& threads) {
    hands_over_ = op.has(Trait::HandsOver);
    threads.for_each([&](int thread) {
      if (!lanes_.empty() && thread >= first_thread_ + warp_size()) run_warp(op);
      if (lanes_.empty()) first_thread_ = thread - thread % warp_size();
      lanes_.push_back(thread - first_thread_);
      active_.append(thread);
    });
    run_warp(op);
  }

  int warp_size() const override { return block_.options.warp_size; }
  int first_thread() const override { return gang().within_block(first_thread_); }
  std::span<const int> lanes() const override { return lanes_; }
  bool leads_group() const override { return is_first_warp_; }
  int block_rank() const override { return gang().rank_of(first_thread_); }
  int arg_count() const override { return static_cast<int>(instruction_.args.size()); }

  Scalar value(int arg, int lane) const override {
    const Operand& operand = instruction_.args.at(arg);
    const Value found = registers_.get(operand, thread_of(lane));
    if (found.poison == 0) return {operand.dtype, found.bits};
    garbage_seen_ = found.poison;
    if (is_float(operand.dtype)) return Scalar::from_double(operand.dtype, NAN);
    block_.memory.garbage_used(found.poison, instruction_.site, thread_of(lane), "is an operand of an instruction");
  }

  std::string_view text(int arg) const override {
    const std::string* text = instruction_.args.at(arg).text;
    if (text == nullptr)
      throw error(block_.memory.site(instruction_.site).span, "argument {} must be a string", arg + 1);
    return *text;
  }

  Pointer pointer(int arg, int lane) const override {
    const Operand& operand = address_operand(arg);
    return {.buffer = operand.site, .offset = static_cast<int64_t>(registers_.bits(operand)[thread_of(lane)])};
  }

  std::optional<Pointer> element(int arg, int lane, int64_t row, int64_t column) override {
    Pointer place = pointer(arg, lane);
    const Window& window = *block_.memory.site(place.buffer).window;
    const size_t rank = window.shape.size();
    if (rank == 0) return row == 0 && column == 0 ? std::optional(place) : std::nullopt;
    const int64_t start = element_at(window, place);
    const int64_t rows = rank > 1 ? window.shape[rank - 2] : 1;
    const int64_t pitch = rank > 1 ? window.strides[rank - 2] : window.shape.back();
    if (rows < 1 || pitch < 1) return std::nullopt;
    const int64_t at_row = start / pitch % rows + row;
    const int64_t at_column = start % pitch / std::max<int64_t>(window.strides.back(), 1) + column;
    if (at_row < 0 || at_row >= rows || at_column < 0 || at_column >= window.shape.back()) return std::nullopt;
    place.offset = window.byte_of(start + row * pitch + column * window.strides.back());
    return place;
  }

  DType element_type(int arg) const override { return block_.memory.site(address_operand(arg).site).window->dtype; }

  void set_result(int lane, Scalar value) override { results_.at(lane) = {value.bits, poison_for(value)}; }

  void forward_result(int lane, int arg, int from) override {
    results_.at(lane) = registers_.get(instruction_.args.at(arg), thread_of(from));
  }

  void read(int lane, Pointer from, std::span<std::byte> bytes) override {
    const Window& window = checked_window(lane, from, std::ssize(bytes), "reads");
    if (block_.memory.read(accessor(lane, from), from.offset, bytes.data(), std::ssize(bytes)) == 0) return;
    for_each_element(window, std::ssize(bytes), [&](int64_t at, int64_t size) {
      const Poison poison = poison_at(lane, from + at, size);
      if (poison == 0) return;
      garbage_seen_ = poison;
      std::fill_n(bytes.begin() + at, size, kGarbageByte);
    });
  }

  void write(int lane, Pointer to, std::span<const std::byte> bytes) override {
    const Window& window = checked_window(lane, to, std::ssize(bytes), "writes");
    if (garbage_seen_ == 0)
      return block_.memory.write(accessor(lane, to), to.offset, bytes.data(), std::ssize(bytes), 0);
    for_each_element(window, std::ssize(bytes), [&](int64_t at, int64_t size) {
      Scalar element{window.dtype, 0};
      std::memcpy(&element.bits, &bytes[at], size);
      block_.memory.write(accessor(lane, to), to.offset + at, &bytes[at], size, poison_for(element));
    });
  }

  void move(int writer, Pointer to, int reader, Pointer from, int64_t bytes) override {
    const Window& source = checked_window(reader, from, bytes, "reads");
    checked_window(writer, to, bytes, "writes");
    scratch_.resize(bytes);
    if (block_.memory.read(accessor(reader, from), from.offset, scratch_.data(), bytes) == 0) {
      return block_.memory.write(accessor(writer, to), to.offset, scratch_.data(), bytes, 0);
    }
    for_each_element(source, bytes, [&](int64_t at, int64_t size) {
      block_.memory.write(accessor(writer, to), to.offset + at, &scratch_[at], size,
                          poison_at(reader, from + at, size));
    });
  }

  Scalar atomic_read(int lane, Pointer from, bool acquires) override {
    const Window& window = *block_.memory.site(from.buffer).window;
    checked_window(lane, from, window.element_bytes, "reads");
    Scalar element{window.dtype, 0};
    const Accessor who = block_.memory.atomically(accessor(lane, from), from.offset);
    if (const Poison poison = block_.memory.read(who, from.offset, &element.bits, window.element_bytes))
      block_.memory.garbage_used(poison, instruction_.site, who.thread, "is loaded atomically");
    if (acquires) {
      synchroniser_.acquire(Lanes(who.thread, who.thread + 1));
      block_.memory.mark_acquire();
    }
    return element;
  }

  void atomic_write(int lane, Pointer to, Scalar value, bool releases) override {
    checked_window(lane, to, bytes_of(value.dtype), "writes");
    const Accessor who = block_.memory.atomically(accessor(lane, to), to.offset);
    block_.memory.write(who, to.offset, &value.bits, bytes_of(value.dtype), poison_for(value));
    if (!releases) return;
    synchroniser_.release(Lanes(who.thread, who.thread + 1));
    block_.memory.mark_release();
  }

  void issue_on_queue(int lane, std::string_view queue, Proxy proxy) override {
    operations_.at(lane) = synchroniser_.issue_on_queue(thread_of(lane), queue, proxy == Proxy::Async);
  }

  void commit(int lane, std::string_view queue) override { synchroniser_.commit(thread_of(lane), queue); }

  void wait_queue(int lane, std::string_view queue, int64_t pending) override {
    synchroniser_.wait_queue(thread_of(lane), queue, pending);
  }

  void issue_on_mbarrier(int lane, Pointer mbarrier, int64_t bytes) override {
    if (hands_over_) synchroniser_.hand_over(place_of(lane, mbarrier));
    operations_.at(lane) = synchroniser_.issue_on_mbarrier(place_of(lane, mbarrier));
    synchroniser_.mbarrier_expect(place_of(lane, mbarrier), -bytes);
  }

  void signal_queue(int lane, std::string_view queue, Pointer mbarrier) override {
    synchroniser_.signal_queue(queue, place_of(lane, mbarrier));
  }

  void issue_in_order(int lane) override { operations_.at(lane) = synchroniser_.issue_in_order(thread_of(lane)); }

  void arrive_when_done(int lane, Pointer mbarrier) override {
    synchroniser_.arrive_when_done(place_of(lane, mbarrier));
  }

  // Columns are lent from the top, so that an address which leaves out the first one is wrong.
  int64_t lend_columns(int64_t count, int64_t capacity) override {
    int64_t free = capacity;
    for (const Loan& loan : block_.loans) free = loan.rank == block_rank() ? std::min(free, loan.first) : free;
    if (count > free) fault(fmt::format("{} columns of tensor memory are asked for, but {} are free", count, free));
    block_.loans.push_back({block_rank(), free - count, count, instruction_.site});
    return free - count;
  }

  void return_columns(int64_t first, int64_t count) override {
    const auto is_this = [&](const Loan& loan) {
      return loan.rank == block_rank() && loan.first == first && loan.count == count;
    };
    if (std::erase_if(block_.loans, is_this) == 0)
      fault(fmt::format("the {} columns of tensor memory from {} on are not what the block was lent", count, first));
  }

  int64_t first_lent_column(int rank) override {
    const auto loan = std::ranges::find(block_.loans, rank, &Loan::rank);
    if (loan == block_.loans.end()) fault("this uses tensor memory, and the block has none allocated");
    return loan->first;
  }

  std::optional<std::array<int64_t, 3>> cancel_gang() override {
    const std::optional<int64_t> number = block_.take_next_gang();
    if (!number) return std::nullopt;
    const auto [x, y, z] = block_.program.grid;
    return std::array{*number % x, *number / x % y, *number / x / y};
  }

  void fence_proxy(int lane) override { synchroniser_.fence_proxy(thread_of(lane)); }

  void mbarrier_init(int lane, Pointer mbarrier, int64_t count) override {
    synchroniser_.mbarrier_init(place_of(lane, mbarrier), count);
  }

  void mbarrier_expect(int lane, Pointer mbarrier, int64_t bytes) override {
    synchroniser_.mbarrier_expect(place_of(lane, mbarrier), bytes);
  }

  void mbarrier_arrive(int lane, Pointer mbarrier) override { add_to(arrivals_, lane, mbarrier, 0); }
  void mbarrier_wait(int lane, Pointer mbarrier, int64_t parity) override { add_to(waits_, lane, mbarrier, parity); }

  void barrier(int64_t id, int64_t count, bool wait) override {
    synchroniser_.arrive(active_, id, count, wait, block_.memory.site(instruction_.site));
  }

  void gang_arrive(bool releases) override {
    synchroniser_.gang_arrive(active_, releases, block_.memory.site(instruction_.site));
  }

  void gang_wait() override { synchroniser_.gang_wait(active_, block_.memory.site(instruction_.site)); }
  void sync_warp() override { synchroniser_.order(active_, true, true); }

  void print(std::string_view line) override {
    if (block_.options.print) block_.options.print(line);
  }

  [[noreturn]] void fault(const std::string& message) override { block_.memory.fault(instruction_.site, message); }

 private:
  /// Lanes that do the same to one mbarrier. They are handled together, which keeps their clocks shared.
  struct Batch {
    BarrierPlace place;
    int64_t parity;
    Lanes threads;
  };

  const Gang& gang() const { return block_.program.gang; }

  /// The offset by the strides of the element at `place`.
  int64_t element_at(const Window& window, Pointer place) {
    const int64_t stored = (place.offset - window.begin) / window.element_bytes;
    if (window.permutation.empty()) return stored;
    const auto [entry, is_new] = unpermuted_.try_emplace({&window, stored});
    if (is_new) entry->second = std::ranges::find(window.permutation, stored) - window.permutation.begin();
    return entry->second;
  }

  void run_warp(const Op& op) {
    op.model(*this);
    is_first_warp_ = false;
    for (const Batch& batch : arrivals_) synchroniser_.mbarrier_arrive(batch.threads, batch.place);
    for (const Batch& batch : waits_) synchroniser_.mbarrier_wait(batch.threads, batch.place, batch.parity);
    if (instruction_.result.dtype != DType::Void) {
      for (const int lane : lanes_) registers_.set(instruction_.result, thread_of(lane), results_[lane]);
    }
    if (block_.options.count_bank_conflicts) block_.memory.end_request();
    arrivals_.clear();
    waits_.clear();
    lanes_.clear();
    active_.clear();
    std::ranges::fill(operations_, 0);
    garbage_seen_ = 0;
  }

  void add_to(std::vector<Batch>& batches, int lane, Pointer mbarrier, int64_t parity) {
    const BarrierPlace place = place_of(lane, mbarrier);
    const bool joins = !batches.empty() && batches.back().place.site == place.site &&
                       batches.back().place.offset == place.offset && batches.back().place.rank == place.rank &&
                       batches.back().parity == parity && batches.back().threads.last() < thread_of(lane);
    if (!joins) batches.push_back({place, parity, {}});
    batches.back().threads.append(thread_of(lane));
  }

  int thread_of(int lane) const {
    const int thread = first_thread() + lane;
    if (thread < 0 || thread >= gang().width) {
      block_.memory.fault(instruction_.site,
                          fmt::format("this instruction uses thread {}, which does not exist", thread));
    }
    return first_thread_ + lane;
  }

  Accessor accessor(int lane, Pointer pointer) const {
    return {.thread = thread_of(lane), .site = pointer.buffer, .operation = operations_.at(lane), .rank = pointer.rank};
  }

  const Operand& address_operand(int arg) const {
    const Operand& operand = instruction_.args.at(arg);
    if (operand.site >= 0) return operand;
    throw error(block_.memory.site(instruction_.site).span, "argument {} must be an element of a buffer", arg + 1);
  }

  const Window& checked_window(int lane, Pointer pointer, int64_t bytes, const char* verb) {
    const Window& window = *block_.memory.site(pointer.buffer).window;
    if (pointer.rank >= 0)
      synchroniser_.visit(thread_of(lane), pointer.rank, operations_.at(lane), block_.memory.site(pointer.buffer));
    if (pointer.offset >= window.begin && pointer.offset <= window.end - bytes) return window;
    fault(fmt::format("out of bounds: thread {} {} {} bytes at byte {} of '{}', which has {}", first_thread() + lane,
                      verb, bytes, pointer.offset - window.begin, window.buffer->name, window.end - window.begin));
  }

  BarrierPlace place_of(int lane, Pointer mbarrier) {
    checked_window(lane, mbarrier.in_block(-1), 1, "uses");
    return {&block_.memory.site(mbarrier.buffer), mbarrier.offset, thread_of(lane), mbarrier.rank};
  }

  template <class Visit>
  static void for_each_element(const Window& window, int64_t bytes, Visit visit) {
    for (int64_t at = 0; at < bytes; at += window.element_bytes) {
      visit(at, std::min<int64_t>(window.element_bytes, bytes - at));
    }
  }

  Poison poison_at(int lane, Pointer pointer, int64_t bytes) {
    Accessor who = accessor(lane, pointer);
    who.checked = false;
    uint64_t ignored = 0;
    return block_.memory.read(who, pointer.offset, &ignored, bytes);
  }

  Poison poison_for(Scalar written) const {
    return garbage_seen_ != 0 && is_float(written.dtype) && std::isnan(written.as_double()) ? garbage_seen_ : 0;
  }

  Block& block_;
  Registers& registers_;
  Synchroniser& synchroniser_;
  const Instruction& instruction_;
  int first_thread_ = 0;
  bool is_first_warp_ = true;
  bool hands_over_ = false;
  std::map<std::pair<const Window*, int64_t>, int64_t> unpermuted_;
  std::vector<int> lanes_;
  Lanes active_;
  std::vector<uint32_t> operations_;  ///< by lane: the asynchronous operation that its accesses belong to
  std::vector<Value> results_;        ///< held back, since the result may share a register with an argument
  std::vector<Batch> arrivals_;
  std::vector<Batch> waits_;
  std::vector<std::byte> scratch_;
  mutable Poison garbage_seen_ = 0;
};

}  // namespace

void execute_model(Block& block, const Instruction& instruction, const Lanes& lanes) {
  const Op& op = *instruction.node.as<Call>()->op;
  if (op.model == nullptr) {
    throw Inconclusive(format_message(block.memory.site(instruction.site).span, "inconclusive",
                                      fmt::format("T.{} is opaque to the interpreter", op.name)));
  }
  WarpMachine(block, instruction).run(op, lanes);
}

}  // namespace tilec::interp
