#include <bit>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tilec/ir/json.h"
#include "tilec/ir/module.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/structural.h"
#include "tilec/support/error.h"

namespace tilec {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Paths = std::pair<std::string, std::string>;

constexpr bool kMapFree = true;

/// Equality, which on the way must be symmetric and agree with the hash.
bool alike(const Object& a, const Object& b, bool map_free_vars = false) {
  const bool same = structural_equal(a, b, map_free_vars);
  EXPECT_EQ(structural_equal(b, a, map_free_vars), same);
  EXPECT_EQ(structural_hash(a, map_free_vars) == structural_hash(b, map_free_vars), same);
  return same;
}

Paths paths(const Object& a, const Object& b) {
  const Mismatch forward = get_first_structural_mismatch(a, b).value();
  const Mismatch backward = get_first_structural_mismatch(b, a).value();
  EXPECT_EQ(forward.lhs.text, backward.rhs.text);
  EXPECT_EQ(forward.rhs.text, backward.lhs.text);
  return {forward.lhs.text, forward.rhs.text};
}

Paths both(const std::string& path) { return {path, path}; }

Stmt evaluations(const Exprs& values) {
  Stmts stmts;
  for (const Expr& value : values) stmts.emplace_back(Evaluate{value});
  return seq(stmts);
}

PrimFunc function(Vars params, const Expr& value, BufferMap buffers = {}) {
  return PrimFunc({std::move(params), std::move(buffers), Evaluate{value}});
}

Module counting_to(int limit) {
  const Buffer counter = make_buffer("counter", {1}, DType::Int32);
  const Stmt step = Store{counter, Expr(Load{counter, {0}}) + 1, {0}};
  return make_module(
      PrimFunc(
          {{counter->data}, {{counter->data, counter}}, For{.min = 0, .extent = limit, .var = Var("i"), .body = step}}),
      "func");
}

class Equality : public ::testing::Test {
 protected:
  Var p{"p"};
  Var q{"q"};
  Var r{"r"};
};

TEST_F(Equality, FreeVariablesMatchOnlyWhenMappedOneToOne) {
  EXPECT_FALSE(alike(p, q));
  EXPECT_FALSE(alike(p * 3, q * 3));
  EXPECT_TRUE(alike(p, q, kMapFree));
  EXPECT_TRUE(alike(p - q, q - p, kMapFree));
  EXPECT_TRUE(alike(p - q - r, q - r - p, kMapFree));
  EXPECT_FALSE(alike(p - p, q - p, kMapFree));
  EXPECT_FALSE(alike(Stmt(While{p > 1, Evaluate{p}}), Stmt(While{q > 1, Evaluate{q}})));
  EXPECT_TRUE(alike(Stmt(While{p > 1, Evaluate{p}}), Stmt(While{q > 1, Evaluate{q}}), kMapFree));
}

TEST_F(Equality, SharingDoesNotShow) {
  const Expr shared = p - q;
  EXPECT_TRUE(alike(shared * shared, (p - q) * (p - q)));
}

TEST_F(Equality, BoundVariablesAreRenamed) {
  const auto binding = [&](const Var& bound) { return seq({Let{7, bound}, Evaluate{bound * r}}); };
  EXPECT_TRUE(alike(binding(p), binding(q)));
  EXPECT_TRUE(alike(counting_to(5), counting_to(5)));
  EXPECT_FALSE(alike(function({p, q}, p - q), function({p, q}, q - p)));
  const auto loop_over = [](const Var& var) {
    return Stmt(For{.min = 0, .extent = 4, .var = var, .body = Evaluate{var + 1}});
  };
  EXPECT_TRUE(alike(seq({loop_over(p), loop_over(p)}), seq({loop_over(q), loop_over(r)})));
}

TEST_F(Equality, AccessesCompareByBufferAndIndex) {
  const Buffer table = make_buffer("table", {4, 6}, DType::Float32);
  EXPECT_TRUE(alike(Expr(Load{table, {1, p}}), Expr(Load{table, {1, p}})));
  EXPECT_FALSE(alike(Expr(Load{table, {1, p}}), Expr(Load{table, {2, p}})));
  EXPECT_TRUE(alike(Stmt(Store{table, 0.5, {1, p}}), Stmt(Store{table, 0.5, {1, p}})));
  EXPECT_FALSE(alike(Stmt(Store{table, 0.5, {1, p}}), Stmt(Store{table, 0.5, {p, 1}})));
}

TEST_F(Equality, ScopesCountAndAnEmptyOneIsGlobal) {
  const auto in_scope = [&](std::string_view name) {
    return function({p}, p, {{p, make_buffer("b", {4}, DType::Int8, *parse_scope(name))}});
  };
  EXPECT_TRUE(alike(in_scope("local"), in_scope("local")));
  EXPECT_TRUE(alike(in_scope(""), in_scope("global")));
  EXPECT_FALSE(alike(in_scope("local"), in_scope("global")));
}

TEST_F(Equality, AllNansAreOneValueButZerosHaveSigns) {
  const auto from_bits = [](uint64_t bits) { return Expr(FloatImm{DType::Float64, std::bit_cast<double>(bits)}); };
  EXPECT_TRUE(alike(function({}, from_bits(0x7FF8000000000000)), function({}, from_bits(0xFFF0000000000001))));
  EXPECT_FALSE(alike(Expr(0.0), Expr(-0.0)));
}

TEST_F(Equality, AttributesAreUnorderedAndMayHoldTensorsAndFunctions) {
  const auto attributed = [&](const std::vector<std::pair<std::string, Object>>& attrs) {
    PrimFunc func = function({p}, p);
    for (const auto& [name, value] : attrs) func = with_attr(func, name, value);
    return make_module(func);
  };
  const auto tensor = [](std::vector<int64_t> shape) {
    return TensorValue({DType::Int16, std::move(shape), {1, 2, 3, 4}});
  };
  const auto list = [](std::vector<Object> items) { return List(ListNode{std::move(items)}); };
  EXPECT_TRUE(alike(attributed({{"a", tensor({4})}, {"b", FunctionName({"f"})}}),
                    attributed({{"b", FunctionName({"f"})}, {"a", tensor({4})}})));
  EXPECT_FALSE(alike(tensor({4}), tensor({2, 2})));
  EXPECT_FALSE(alike(FunctionName({"f"}), FunctionName({"g"})));
  EXPECT_EQ(paths(attributed({{"a", list({p})}}), attributed({{"a", list({p, p})}})).second,
            R"(<root>.functions[I.GlobalVar("main")].attrs["a"].items[1])");
}

TEST_F(Equality, PathsLeadIntoSignatures) {
  EXPECT_EQ(paths(function({p}, p), function({p, q}, p)), Paths("<root>.params[<missing:1>]", "<root>.params[1]"));
  EXPECT_EQ(paths(function({p, q}, p), function({p, Var("q", DType::Float32)}, p)), both("<root>.params[1].dtype"));
  const auto sized = [](int columns) { return make_buffer("b", {3, columns}, DType::Float32); };
  EXPECT_EQ(paths(function({p}, p, {{p, sized(4)}}), function({p}, p, {{p, sized(5)}})),
            both("<root>.buffer_map[p].shape[1].value"));
  EXPECT_EQ(paths(function({p}, p, {{p, sized(4)}}), function({p}, p, {{p, sized(4)}, {q, sized(4)}})),
            Paths("<root>.buffer_map[<missing:q>]", "<root>.buffer_map[q]"));
  EXPECT_TRUE(
      alike(function({p, q}, p, {{p, sized(4)}, {q, sized(5)}}), function({p, q}, p, {{q, sized(5)}, {p, sized(4)}})));
}

TEST_F(Equality, PathsLeadIntoBodies) {
  const Var s("s");
  EXPECT_EQ(paths(function({p, q}, p * p), function({r, s}, r * s)), both("<root>.body.value.b"));
  EXPECT_EQ(paths(Stmt(While{p > 1, Evaluate{p}}), Stmt(While{p < 1, Evaluate{p}})), both("<root>.condition"));
  EXPECT_EQ(paths(Stmt(While{p > 1, Evaluate{p}}), Stmt(While{p > 1, Evaluate{p * 2}})), both("<root>.body.value"));
}

TEST_F(Equality, AnItemThatDiffersIsReportedBeforeALength) {
  EXPECT_EQ(paths(evaluations({p, p * 2, p * 3}), evaluations({p, p * 7, p * 3})), both("<root>.seq[1].value.b.value"));
  EXPECT_EQ(paths(evaluations({p, p * 2, p * 3}), evaluations({p, p * 3})), both("<root>.seq[1].value.b.value"));
  EXPECT_EQ(paths(evaluations({p, q, r}), evaluations({p, q})), Paths("<root>.seq[2]", "<root>.seq[<missing:2>]"));
}

TEST_F(Equality, TheAssertionShowsThePathAndUnderlinesThePlace) {
  EXPECT_NO_THROW(assert_structural_equal(counting_to(16), counting_to(16)));
  EXPECT_THAT([] { assert_structural_equal(counting_to(16), counting_to(320)); },
              ThrowsMessage<Diagnostic>(AllOf(HasSubstr(R"(<root>.functions[I.GlobalVar("func")].body.extent.value)"),
                                              HasSubstr("T.serial(320):\n" + std::string(26, ' ') + "^^^\n"))));
  EXPECT_THROW(assert_structural_equal(Expr(1), Expr(2)), Diagnostic);
}

TEST_F(Equality, LongAndHeavilySharedExpressionsAreCheap) {
  const auto chain = [](const Var& var, int last) {
    Expr sum = var;
    for (int term = 1; term < 100'000; ++term) sum = Binary{BinaryOp::Add, sum, term};
    return sum + last;
  };
  EXPECT_TRUE(alike(chain(p, 1), load_json(save_json(chain(q, 1))), kMapFree));
  EXPECT_FALSE(alike(chain(p, 1), chain(p, 2)));

  const auto doubled = [](Expr value) {
    for (int level = 0; level < 200; ++level) value = value * value;
    return value;
  };
  EXPECT_TRUE(alike(doubled(p), load_json(save_json(doubled(q))), kMapFree));
}

TEST(Json, RefusesWhatItCannotRead) {
  const auto with_node = [](const std::string& node) {
    return R"({"format": "tilec-ir", "version": 1, "nodes": [)" + node + "]}";
  };
  for (const std::string& text :
       {std::string("{"), std::string(100'000, '['), with_node(R"({"node": "Nothing"})"),
        with_node(R"({"node": "Jump", "kind": 9})"), with_node(R"({"node": "Evaluate", "value": 0})"),
        with_node(R"({"node": "Unary", "op": 0, "a": null})")}) {
    EXPECT_THROW(load_json(text), Diagnostic) << text.substr(0, 80);
  }
  for (const char* number : {"0.5", "1e300"}) {
    std::string text = save_json(Var("x") + 1);
    text.replace(text.find("\"a\":0"), 5, std::string("\"a\":") + number);
    EXPECT_THAT([&] { load_json(text); },
                ::testing::ThrowsMessage<Diagnostic>(::testing::HasSubstr("an integer belongs")));
  }
  EXPECT_THAT([] { load_json(R"({"format": "tilec-ir", "version": 2})"); },
              ThrowsMessage<Diagnostic>(HasSubstr("version 2")));
}

}  // namespace
}  // namespace tilec
