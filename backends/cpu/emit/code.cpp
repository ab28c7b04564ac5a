#include "backends/cpu/emit/code.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "src/pass/origin_marks.h"
#include "src/support/errors.h"

namespace tilec::cpu {
namespace {

std::string scalar_type(DType dtype) {
  switch (dtype) {
    case DType::Void: return "void";
    case DType::Handle: return "ptr";
    case DType::Bool: return "i1";
    case DType::Float32: return "float";
    case DType::Float64: return "double";
    default: return fmt::format("i{}", bits_of(dtype));
  }
}

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

/// What LLVM allows of a user's name.
std::string stem_of(std::string_view hint) {
  std::string stem(hint.substr(0, 64));
  std::erase_if(stem, [](char c) { return !is_word_character(c); });
  return stem.empty() || (stem[0] >= '0' && stem[0] <= '9') ? "v" + stem : stem;
}

}  // namespace

std::string llvm_type(DType dtype, int64_t lanes) {
  return lanes == 1 ? scalar_type(dtype) : fmt::format("<{} x {}>", lanes, scalar_type(dtype));
}

std::string mangled(DType dtype, int64_t lanes) {
  const bool is_real = is_float(dtype) && !is_narrow_float(dtype);
  const std::string scalar = dtype == DType::Handle ? "p0"
                             : is_real              ? fmt::format("f{}", bits_of(dtype))
                                                    : scalar_type(dtype);
  return lanes == 1 ? scalar : fmt::format("v{}{}", lanes, scalar);
}

std::string quoted(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    result += is_plain ? std::string(1, c) : fmt::format("\\{:02X}", static_cast<unsigned char>(c));
  }
  return result + "\"";
}

std::string Value::type() const { return llvm_type(dtype, lanes); }

Value Value::like(double number) const { return code->constant(Scalar::from_double(dtype, number)); }

void Code::begin_function(const std::string& header) {
  functions_ += "\n" + header + " {\nentry:\n";
  block_ = "entry";
  names_ = 0;
}

void Code::end_function() { functions_ += std::exchange(slots_, {}) + std::exchange(body_, {}) + "}\n"; }

void Code::identify(std::string_view text) {
  metadata_ += fmt::format("!llvm.ident = !{{!{0}}}\n!{0} = !{{!{1}}}\n", globals_++, quoted(text));
}

std::string Code::module_text() const {
  std::string text;
  for (const std::string& declaration : declarations_) text += declaration + "\n";
  return text + functions_ + "\n" + metadata_;
}

void Code::line(std::string_view instruction) { body_ += fmt::format("{}  {}\n", origin_marks(origin_), instruction); }

Value Code::reserve(DType dtype, int64_t lanes, std::string_view hint) {
  return {this, fmt::format("%{}.{}", stem_of(hint), ++names_), dtype, lanes};
}

void Code::assign(const Value& result, std::string_view instruction) {
  line(fmt::format("{} = {}", result.text, instruction));
}

Value Code::define(DType dtype, int64_t lanes, std::string_view instruction) {
  Value result = reserve(dtype, lanes);
  assign(result, instruction);
  return result;
}

Value Code::stack_slot(std::string_view hint, int64_t bytes) {
  Value slot = reserve(DType::Handle, 1, hint);
  slots_ += fmt::format("  {} = alloca [{} x i8], align 16\n", slot.text, bytes);
  return slot;
}

Value Code::constant(Scalar value) {
  if (value.dtype == DType::Bool) return {this, value.bits != 0 ? "true" : "false", value.dtype};
  if (is_float(value.dtype) && !is_narrow_float(value.dtype)) {
    return {this, fmt::format("0x{:016X}", std::bit_cast<uint64_t>(value.as_double())), value.dtype};
  }
  const int unused = 64 - bits_of(value.dtype);
  return {this, std::to_string(static_cast<int64_t>(value.bits << unused) >> unused), value.dtype};
}

Value Code::string(std::string_view text) {
  const std::string name = fmt::format("@.text.{}", globals_++);
  declare(fmt::format("{} = private constant [{} x i8] c{}", name, text.size() + 1, quoted(std::string(text) + '\0')));
  return {this, name, DType::Handle};
}

Value Code::call(const std::string& function, DType dtype, int64_t lanes, const std::vector<Value>& args) {
  std::string types;
  std::string operands;
  for (const Value& arg : args) {
    types += (types.empty() ? "" : ", ") + arg.type();
    operands += (operands.empty() ? "" : ", ") + arg.typed();
  }
  declare(fmt::format("declare {} @{}({})", llvm_type(dtype, lanes), function, types));
  const std::string instruction = fmt::format("call {} @{}({})", llvm_type(dtype, lanes), function, operands);
  if (dtype != DType::Void) return define(dtype, lanes, instruction);
  line(instruction);
  return {};
}

std::string Code::new_label(std::string_view hint) { return fmt::format("{}.{}", stem_of(hint), ++names_); }

void Code::start_block(const std::string& label) {
  body_ += label + ":\n";
  block_ = label;
}

void Code::jump(const std::string& label) { line("br label %" + label); }

void Code::branch(const Value& condition, const std::string& if_true, const std::string& if_false) {
  line(fmt::format("br {}, label %{}, label %{}", condition.typed(), if_true, if_false));
}

std::string Code::unroll_hint(int64_t count) {
  const int64_t id = globals_++;
  const std::string hint =
      count == 0 ? "!\"llvm.loop.unroll.full\"" : fmt::format("!\"llvm.loop.unroll.count\", i32 {}", count);
  metadata_ += fmt::format("!{0} = distinct !{{!{0}, !{{{1}}}}}\n", id, hint);
  return fmt::format(", !llvm.loop !{}", id);
}

Value spread(const Value& value, int64_t lanes) {
  if (value.lanes == lanes) return value;
  if (!value.text.starts_with('%')) return {value.code, fmt::format("splat ({})", value.typed()), value.dtype, lanes};
  const std::string type = llvm_type(value.dtype, lanes);
  const Value first =
      value.code->define(value.dtype, lanes, fmt::format("insertelement {} poison, {}, i32 0", type, value.typed()));
  return value.code->define(
      value.dtype, lanes,
      fmt::format("shufflevector {}, {} poison, <{} x i32> zeroinitializer", first.typed(), type, lanes));
}

Value lane_of(const Value& vector, int64_t lane) {
  if (vector.lanes == 1) return vector;
  return vector.code->define(vector.dtype, 1, fmt::format("extractelement {}, i32 {}", vector.typed(), lane));
}

Value with_lane(const Value& vector, int64_t lane, const Value& scalar) {
  if (vector.lanes == 1) return scalar;
  return vector.code->define(vector.dtype, vector.lanes,
                             fmt::format("insertelement {}, {}, i32 {}", vector.typed(), scalar.typed(), lane));
}

Value picked(const Value& a, const Value& b, const std::vector<int64_t>& picks) {
  const auto lanes = static_cast<int64_t>(picks.size());
  return a.code->define(a.dtype, lanes,
                        fmt::format("shufflevector {}, {} {}, <{} x i32> <i32 {}>", a.typed(), a.type(),
                                    b ? b.text : "poison", lanes, fmt::join(picks, ", i32 ")));
}

Value regrouped(const Value& vector, DType dtype) {
  const int64_t lanes = vector.lanes * bits_of(vector.dtype) / bits_of(dtype);
  return vector.code->define(dtype, lanes, fmt::format("bitcast {} to {}", vector.typed(), llvm_type(dtype, lanes)));
}

Value arithmetic(std::string_view opcode, const Value& a, const Value& b) {
  const int64_t lanes = std::max(a.lanes, b.lanes);
  const Value left = spread(a, lanes);
  const Value right = spread(b, lanes);
  return a.code->define(a.dtype, lanes, fmt::format("{} {}, {}", opcode, left.typed(), right.text));
}

Value compare(std::string_view relation, const Value& a, const Value& b) {
  const bool is_order = relation != "eq" && relation != "ne";
  const char* prefix = is_float(a.dtype)        ? (relation == "ne" ? "fcmp u" : "fcmp o")
                       : !is_order              ? "icmp "
                       : is_signed_int(a.dtype) ? "icmp s"
                                                : "icmp u";
  Value result = arithmetic(prefix + std::string(relation), a, b);
  result.dtype = DType::Bool;
  return result;
}

Value select(const Value& condition, const Value& a, const Value& b) {
  const int64_t lanes = std::max({condition.lanes, a.lanes, b.lanes});
  const Value left = spread(a, lanes);
  const Value right = spread(b, lanes);
  return a.code->define(a.dtype, lanes,
                        fmt::format("select {}, {}, {}", condition.typed(), left.typed(), right.typed()));
}

Value convert(std::string_view opcode, const Value& value, DType dtype) {
  return value.code->define(dtype, value.lanes,
                            fmt::format("{} {} to {}", opcode, value.typed(), llvm_type(dtype, value.lanes)));
}

Value bits_as(DType dtype, const Value& value) {
  if (llvm_type(dtype) != llvm_type(value.dtype)) return convert("bitcast", value, dtype);
  return {value.code, value.text, dtype, value.lanes};
}

Value intrinsic(std::string_view name, std::vector<Value> args) {
  const int64_t lanes = std::ranges::max(args, {}, &Value::lanes).lanes;
  for (Value& arg : args) arg = spread(arg, lanes);
  const DType dtype = args[0].dtype;
  return args[0].code->call(fmt::format("llvm.{}.{}", name, mangled(dtype, lanes)), dtype, lanes, args);
}

Value element_address(const Value& base, DType dtype, const Value& index) {
  return base.code->define(DType::Handle, index.lanes,
                           fmt::format("getelementptr i{}, {}, {}", bits_of(dtype), base.typed(), index.typed()));
}

Value load_from(const Value& place, DType dtype, int64_t lanes) {
  return place.code->define(
      dtype, lanes, fmt::format("load {}, {}, align {}", llvm_type(dtype, lanes), place.typed(), bytes_of(dtype)));
}

void store_to(const Value& place, const Value& value) {
  place.code->line(fmt::format("store {}, {}, align {}", value.typed(), place.typed(), bytes_of(value.dtype)));
}

void prefetch(const Value& place) {
  const auto number = [&](int value) { return place.code->constant(Scalar::from_int(DType::Int32, value)); };
  place.code->call("llvm.prefetch.p0", DType::Void, 1, {place, number(0), number(2), number(1)});
}

Value operator+(const Value& a, const Value& b) { return arithmetic(is_float(a.dtype) ? "fadd" : "add", a, b); }
Value operator-(const Value& a, const Value& b) { return arithmetic(is_float(a.dtype) ? "fsub" : "sub", a, b); }
Value operator*(const Value& a, const Value& b) { return arithmetic(is_float(a.dtype) ? "fmul" : "mul", a, b); }

Value operator/(const Value& a, const Value& b) {
  return arithmetic(is_float(a.dtype) ? "fdiv" : is_signed_int(a.dtype) ? "sdiv" : "udiv", a, b);
}

Value operator>>(const Value& a, const Value& b) { return arithmetic(is_signed_int(a.dtype) ? "ashr" : "lshr", a, b); }

}  // namespace tilec::cpu
