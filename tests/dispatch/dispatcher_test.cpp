#include "tilec/dispatch/dispatcher.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "src/dispatch/tile_op.h"

namespace tilec {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Dispatch : public ::testing::Test {
 protected:
  Dispatch() {
    const Predicate single_thread{"exec_scope", [](const Stmt& /*op*/, const Site& site) {
                                    return site.scope == ExecScope::Thread ? Verdict::yes()
                                                                           : Verdict::no("it needs a single thread");
                                  }};
    table.add({.primitive = "copy",
               .target_kind = "npu",
               .name = "engine",
               .priority = 5,
               .when = {single_thread},
               .lower = giving(1)});
  }

  static std::function<Stmt(const Stmt&, const Site&)> giving(int mark) {
    return [mark](const Stmt& /*op*/, const Site& /*site*/) { return Stmt(Evaluate{mark}); };
  }

  int64_t lower(const Stmt& op, ExecScope scope) {
    return *constant_of(table.lower(op, {.context = context, .scope = scope}).as<Evaluate>()->value);
  }

  Dispatcher table;
  PassContext context{.target = {.kind = "npu"}};
  Stmt copy = Copy{whole(make_buffer("source", {64}, DType::Float32)),
                   whole(make_buffer("tile", {64}, DType::Float32, Scope::Shared))};
};

TEST_F(Dispatch, TakesTheBestAcceptedVariantAndSaysWhyNotABetterOne) {
  table.add({.primitive = "copy", .name = "plain", .lower = giving(2)});
  table.add({.primitive = "copy", .target_kind = "other", .name = "foreign", .priority = 9, .lower = giving(3)});
  EXPECT_EQ(lower(copy, ExecScope::Thread), 1);
  EXPECT_EQ(lower(copy, ExecScope::Warpgroup), 2);
  EXPECT_EQ(context.remarks.back().text, "copy: plain; engine refused: it needs a single thread");
  EXPECT_EQ(lower(with_dispatch(copy, "plain"), ExecScope::Thread), 2);
}

TEST_F(Dispatch, AFailureListsEachRefusalAndTheCall) {
  EXPECT_THAT(
      [&] { lower(copy, ExecScope::Warp); },
      ThrowsMessage<Diagnostic>(AllOf(HasSubstr("schedule dispatch failed: op=copy target=npu"), HasSubstr("Variant"),
                                      HasSubstr("engine"), HasSubstr("rejected: exec_scope: it needs a single thread"),
                                      HasSubstr("opcall: T.copy(source, tile)"))));
}

TEST_F(Dispatch, AForcedVariantThatDoesNotExistIsNamed) {
  EXPECT_THAT([&] { lower(with_dispatch(copy, "teleport"), ExecScope::Thread); },
              ThrowsMessage<Diagnostic>(
                  AllOf(HasSubstr("op=copy target=npu"), HasSubstr("no variant named 'teleport' is registered"))));
}

TEST_F(Dispatch, AnExceptionStopsDispatchAndIsShownWithItsTypeAndStack) {
  table.add({.primitive = "copy", .name = "plain", .lower = giving(2)});
  table.add({.primitive = "copy", .name = "broken", .priority = 3, .lower = [](const Stmt&, const Site&) -> Stmt {
               throw InternalError("no luck");
             }});
  EXPECT_THAT(
      [&] { lower(copy, ExecScope::Block); },
      ThrowsMessage<InternalError>(
          AllOf(HasSubstr("rejected: exec_scope"), HasSubstr("exception: tilec::InternalError: no luck"),
                HasSubstr("stack where it was thrown"), HasSubstr("tilec::Dispatcher::lower"), HasSubstr("opcall:"))));
}

TEST_F(Dispatch, ANameCannotBeTakenTwice) {
  EXPECT_THROW(table.add({.primitive = "copy", .target_kind = "npu", .name = "engine"}), UsageError);
}

}  // namespace
}  // namespace tilec
