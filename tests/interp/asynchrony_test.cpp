// The Machine's asynchronous side, through a small instruction set of the test's own.
#include "tests/interp/kernel_fixture.h"
#include "tilec/ir/machine.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

template <void (*OnLane)(Machine&, int)>
void add_op(const char* name, std::vector<ArgUse> args) {
  const auto model = [](Machine& machine) {
    for (const int lane : machine.lanes()) OnLane(machine, lane);
  };
  register_op(
      {.name = name, .effect = Effect::Signal, .args = std::move(args), .result = returns_void, .model = model});
}

int64_t number(Machine& m, int arg, int lane) { return m.value(arg, lane).as_int(); }

template <Machine::Proxy kProxy>
void queued_copy(Machine& m, int lane) {
  m.issue_on_queue(lane, "copies", kProxy);
  m.move(lane, m.pointer(0, lane), lane, m.pointer(1, lane), 4);
  m.commit(lane, "copies");
}

void bulk_copy(Machine& m, int lane) {
  m.issue_on_mbarrier(lane, m.pointer(2, lane), 64 * 4);
  m.move(lane, m.pointer(0, lane), lane, m.pointer(1, lane), 64 * 4);
}

void wait_copies(Machine& m, int lane) { m.wait_queue(lane, "copies", number(m, 0, lane)); }
void fence(Machine& m, int lane) { m.fence_proxy(lane); }
void init(Machine& m, int lane) { m.mbarrier_init(lane, m.pointer(0, lane), number(m, 1, lane)); }
void expect(Machine& m, int lane) { m.mbarrier_expect(lane, m.pointer(0, lane), number(m, 1, lane)); }
void arrive(Machine& m, int lane) { m.mbarrier_arrive(lane, m.pointer(0, lane)); }
void wait(Machine& m, int lane) { m.mbarrier_wait(lane, m.pointer(0, lane), number(m, 1, lane)); }

class Asynchrony : public KernelTest {
 protected:
  static void SetUpTestSuite() {
    using enum ArgUse;
    add_op<queued_copy<Machine::Proxy::Generic>>("test_copy", {Writes, Reads});
    add_op<queued_copy<Machine::Proxy::Async>>("test_proxy_copy", {Writes, Reads});
    add_op<bulk_copy>("test_bulk_copy", {Writes, Reads, Updates});
    add_op<wait_copies>("test_wait_copies", {Value});
    add_op<fence>("test_fence", {});
    add_op<init>("test_init", {Updates, Value});
    add_op<expect>("test_expect", {Updates, Value});
    add_op<arrive>("test_arrive", {Updates});
    add_op<wait>("test_wait", {Updates, Value});
  }

  struct Mistakes {
    int expected_bytes = 256;
    int parity_shift = 0;
    int consumers = 64;
    bool release_early = false;
    bool fences = true;
  };

  /// Thread 0 loads A in two halves through one buffer, and threads 64-127 store them to B.
  Stmts pipeline(const Mistakes& with) const {
    const Buffer bars = make_buffer("bars", {2}, DType::UInt64, Scope::Shared);
    const Expr full = address(bars, 0);
    const Expr empty = address(bars, 1);
    const Stmts producer = {op("test_wait", {empty, i + 1}), op("test_expect", {full, with.expected_bytes}),
                            op("test_arrive", {full}), op("test_bulk_copy", {address(S, 0), address(A, i * 64), full})};
    Stmts consumer = {op("test_wait", {full, i + with.parity_shift}), store(B, i * 64 + tx - 64, at(S, 127 - tx)),
                      op("test_fence"), op("test_arrive", {empty})};
    if (with.release_early) std::swap(consumer[1], consumer[3]);
    if (!with.fences) consumer.erase(consumer.begin() + 2);
    return {Alloc{bars}, when(equal(tx, 0), {op("test_init", {full, 1}), op("test_init", {empty, with.consumers})}),
            op("sync_threads"), when(equal(tx, 0), {repeat(i, 2, producer)}), when(tx >= 64, {repeat(i, 2, consumer)})};
  }
};

TEST_F(Asynchrony, ACopyOwnsItsDestinationUntilItsThreadHasWaited) {
  const auto copy_then = [&](const Stmts& between) {
    return run(Form::Synced,
               {op("test_copy", {address(S, tx), address(A, tx)}), seq(between), store(B, tx, at(S, 127 - tx))});
  };
  EXPECT_EQ(copy_then({op("test_wait_copies", {0}), op("sync_threads")}), "");
  EXPECT_EQ(result(0), 128);
  EXPECT_THAT(copy_then({op("test_wait_copies", {1}), op("sync_threads")}), HasSubstr("asynchronous"));
  EXPECT_THAT(copy_then({op("sync_threads"), op("test_wait_copies", {0})}), HasSubstr("race"));
}

TEST_F(Asynchrony, RegistersAreOwnedToo) {
  const Buffer own = make_buffer("own", {1}, DType::Float32, Scope::Local);
  const Stmt issue = seq({Alloc{own}, op("test_copy", {address(own, 0), address(A, tx)})});
  EXPECT_THAT(run(Form::Synced, {issue, store(B, tx, at(own, 0))}), HasSubstr("reads 'own' while"));
  EXPECT_EQ(run(Form::Synced, {issue, op("test_wait_copies", {0}), store(B, tx, at(own, 0))}), "");
}

TEST_F(Asynchrony, TheAsyncProxyNeedsAFence) {
  const Stmt send = seq({op("sync_threads"), op("test_proxy_copy", {address(B, tx), address(S, 127 - tx)})});
  EXPECT_THAT(run(Form::Synced, {store(S, tx, 1), send}), HasSubstr("missing proxy fence"));
  EXPECT_EQ(run(Form::Synced, {store(S, tx, 1), op("test_fence"), send}), "");
}

TEST_F(Asynchrony, TheAsyncProxyMayOvertakeAReadWithNoFenceAfterIt) {
  EXPECT_THAT(run(Form::Synced, pipeline({.fences = false})),
              AllOf(HasSubstr("missing proxy fence"), HasSubstr("reads S[")));
}

TEST_F(Asynchrony, RolesRunConcurrentlyAndTheirMistakesAreFound) {
  for (const Form form : {Form::Tile, Form::Synced}) {
    for (const Schedule schedule : {Schedule::Forward, Schedule::Backward}) {
      options.schedule = schedule;
      EXPECT_EQ(run(form, pipeline({})), "");
      EXPECT_EQ(result(0), 64);
      EXPECT_EQ(result(127), 65);
      EXPECT_THAT(run(form, pipeline({.expected_bytes = 512})),
                  AllOf(HasSubstr("deadlock"), HasSubstr("threads 64-127 wait"), HasSubstr("256 bytes due"),
                        HasSubstr("thread 0 wait")));
      EXPECT_THAT(run(form, pipeline({.consumers = 65})), HasSubstr("64 of 65 arrivals"));
      EXPECT_THAT(run(form, pipeline({.release_early = true})), HasSubstr("race"));
      EXPECT_NE(run(form, pipeline({.parity_shift = 1})), "");
    }
  }
}

}  // namespace
}  // namespace tilec::testing
