#include "backends/cuda/ops/intrinsics.h"
#include "backends/cuda/ops/matrix_model.h"
#include "backends/cuda/ops/wgmma_descriptor.h"
#include "src/support/errors.h"
#include "tilec/ir/operators.h"

namespace tilec::cuda {
namespace {

// wgmma_async(d, a, b, n, accumulate, a's descriptor, b's descriptor) starts d = a @ b (+ d) for 64 x n results and 32
// bytes of depth. wgmma_sparse has a word of metadata after those, as mma_sparse has, and twice the depth of B.
enum Argument : uint8_t { kD, kA, kB, kN, kAccumulate, kDescriptorOfA, kDescriptorOfB, kMetadata };

int descriptor_argument(int operand) { return kDescriptorOfA + operand - kA; }

WgmmaDescriptor descriptor_of(const Call& applied, int operand) {
  return WgmmaDescriptor::of(applied.args[descriptor_argument(operand)]);
}

WgmmaDescriptor descriptor_of(Machine& machine, int operand) {
  return WgmmaDescriptor::of(machine.value(descriptor_argument(operand), machine.lanes().front()));
}

/// Release 0.1 gave each operand's transpose, swizzle and leading bytes in place, and might end with each one's stride
/// and offset.
Exprs with_descriptors(Exprs args) {
  constexpr size_t kWithoutStrides = 11;
  if (args.size() != kWithoutStrides && args.size() != kWithoutStrides + 4) return args;
  Exprs upgraded(args.begin(), args.begin() + kDescriptorOfA);
  for (size_t operand = 0; operand < 2; ++operand) {
    const auto field = [&](size_t n) { return constant_of(args[kDescriptorOfA + 3 * operand + n]).value_or(-1); };
    WgmmaDescriptor descriptor{field(0) != 0, field(1), field(2), 8 * field(1)};
    if (args.size() > kWithoutStrides) {
      descriptor.stride = constant_of(args[kWithoutStrides + 2 * operand]).value_or(-1);
      descriptor.offset = args[kWithoutStrides + 2 * operand + 1];
    }
    upgraded.push_back(descriptor.as_expr());
  }
  return upgraded;
}

constexpr std::string_view kWgmmaQueue = "wgmma";

/// Lines `first` .. `first + count - 1` of the operand whose address is argument `arg`.
Matrix read_shared(Machine& machine, int arg, int first, int count, int depth_bytes = 32) {
  const DType dtype = machine.element_type(arg);
  const int size = bytes_of(dtype);
  const int per_chunk = 16 / size;
  auto [transposed, row_bytes, leading, stride, moved] = descriptor_of(machine, arg);
  if (transposed && row_bytes == 16) std::swap(leading, stride);
  const Pointer start = machine.pointer(arg, 0) + *constant_of(moved);
  machine.require_aligned(start, 16, "a matrix descriptor");

  Matrix operand{count, depth_bytes / size};
  std::vector<double> chunk(per_chunk);
  int turn = 0;
  for (int line = 0; line < count; line += transposed ? per_chunk : 1) {
    for (int depth = 0; depth < operand.columns; depth += transposed ? 1 : per_chunk) {
      const int64_t along = static_cast<int64_t>(transposed ? first + line : depth) * size;
      const int64_t row = transposed ? depth : first + line;
      const int64_t offset = along / row_bytes * leading + row / 8 * stride + row % 8 * row_bytes + along % row_bytes;
      read_operands(machine, turn++ % machine.warp_size(), swizzled(start + offset, row_bytes), dtype, per_chunk,
                    chunk.data());
      for (int i = 0; i < per_chunk; ++i)
        operand.at(line + (transposed ? i : 0), depth + (transposed ? 0 : i)) = chunk[i];
    }
  }
  return operand;
}

void model_wgmma(Machine& machine) {
  machine.require_whole_warp("wgmma");
  for (const int lane : machine.lanes()) machine.issue_on_queue(lane, kWgmmaQueue, Machine::Proxy::Async);
  const int first_row = machine.first_thread() / machine.warp_size() % 4 * 16;
  const bool a_in_registers = descriptor_of(machine, kA).is_in_registers();
  const bool is_sparse = machine.arg_count() > kMetadata;
  Matrix a = a_in_registers ? read_a_registers(machine, kA, machine.element_type(kA))
                            : read_shared(machine, kA, first_row, 16);
  if (is_sparse) a = expand_sparse(machine, a, machine.element_type(kA), kMetadata);
  const Matrix b = read_shared(machine, kB, 0, static_cast<int>(int_arg(machine, kN)), is_sparse ? 64 : 32);
  for (const int lane : machine.lanes()) accumulate(machine, lane, kD, a, b, int_arg(machine, kAccumulate) != 0);
}

/// Neighbouring descriptors differ by a constant, which one instruction adds to all 64 bits. If the toolchain could see
/// that the upper half stays the same, it would move each half by itself.
std::string descriptor(const Call& applied, int arg, CEmitter& out) {
  const WgmmaDescriptor operand = descriptor_of(applied, arg);
  const Address& place = *applied.args[arg].as<Address>();
  const auto [start, step] = out.start_and_step(out.units_into(place, 16) + cast(DType::Int32, operand.offset >> 4));
  const std::string name =
      device_function(out, "unsigned long long", "tl_descriptor",
                      "const void* base, int start, int step, unsigned leading, unsigned stride, unsigned swizzle",
                      R"(const unsigned address = (unsigned)__cvta_generic_to_shared(base) & 0x3ffff;
  const unsigned high = stride >> 4 | (swizzle == 128 ? 1u : swizzle == 64 ? 2u : swizzle == 32 ? 3u : 0u) << 30;
  unsigned long long first = (unsigned long long)high << 32 | (address >> 4 | leading >> 4 << 16) + start;
  asm("" : "+l"(first));
  return first + step;)");
  return fmt::format("{}({}, {}, {}, {}, {}, {})", name, out.name(place.buffer), start, step, operand.leading,
                     operand.stride, operand.swizzle);
}

/// The immediates after the accumulate flag: signs for float types, then transposes for 16-bit ones.
std::string trailing_immediates(const Call& applied, bool a_in_registers) {
  const DType dtype = element_type(applied, kA);
  std::string text = is_float(dtype) ? ", 1, 1" : "";
  if (bits_of(dtype) != 16) return text;
  if (!a_in_registers) text += fmt::format(", {:d}", descriptor_of(applied, kA).transposed);
  return text + fmt::format(", {:d}", descriptor_of(applied, kB).transposed);
}

std::string emit_wgmma(const Call& applied, CEmitter& out) {
  const DType accumulator = element_type(applied, kD);
  const bool is_float32 = accumulator == DType::Float32;
  const bool a_in_registers = descriptor_of(applied, kA).is_in_registers();
  const bool is_sparse = applied.args.size() > kMetadata;
  const int64_t n = immediate(applied, kN);
  const int count = static_cast<int>(n / 2 * bytes_of(accumulator) / 4);
  const int after_a = count + (a_in_registers ? 4 : 1);
  const std::string types = fmt::format("{}.{}.{}", is_float32 ? "f32" : ptx_type(accumulator),
                                        ptx_type(element_type(applied, kA)), ptx_type(element_type(applied, kB)));
  const std::string body = fmt::format(
      "asm volatile(\"{{ .reg .pred p; setp.ne.b32 p, %{}, 0; wgmma.mma_async{}.sync.aligned.m64n{}k{}.{} \"\n      "
      "\"{{{}}}, \"\n      \"{}, %{}, {}p{}; }}\"\n      : {}\n      : {}, \"l\"(b), \"r\"(accumulate){});",
      after_a + 1, is_sparse ? ".sp" : "", n, (is_sparse ? 64 : 32) / bytes_of(element_type(applied, kA)), types,
      placeholders(0, count), a_in_registers ? "{" + placeholders(count, 4) + "}" : placeholders(count, 1), after_a,
      is_sparse ? fmt::format("%{}, 0, ", after_a + 2) : "", trailing_immediates(applied, a_in_registers),
      array_operands(is_float32 ? "+f" : "+r", "d", count), a_in_registers ? array_operands("r", "a", 4) : "\"l\"(a)",
      is_sparse ? R"(, "r"(*e))" : "");
  const auto order_of = [&](int operand) { return descriptor_of(applied, operand).transposed ? 't' : 'n'; };
  std::string name = fmt::format("tl_wgmma{}_n{}_{}_{}{}", is_sparse ? "_sp" : "", n, types,
                                 a_in_registers ? 'r' : order_of(kA), order_of(kB));
  std::ranges::replace(name, '.', '_');
  device_function(
      out, "void", name,
      fmt::format("{}* d, {} a, unsigned long long b, int accumulate{}", is_float32 ? "float" : "unsigned",
                  a_in_registers ? "const unsigned*" : "unsigned long long", is_sparse ? ", const unsigned* e" : ""),
      body);
  const std::string d = (is_float32 ? "" : "(unsigned*)") + out.expr(applied.args[kD]);
  const std::string a = a_in_registers ? "(unsigned*)" + out.expr(applied.args[kA]) : descriptor(applied, kA, out);
  const std::string b = descriptor(applied, kB, out);
  const std::string metadata = is_sparse ? ", " + out.expr(applied.args[kMetadata]) : "";
  return fmt::format("{}({}, {}, {}, {}{})", name, d, a, b, out.expr(applied.args[kAccumulate]), metadata);
}

void model_wgmma_fence(Machine& machine) { machine.require_whole_warp("wgmma.fence"); }

std::string emit_wgmma_fence(const Call& /*applied*/, CEmitter& /*out*/) {
  return R"(asm volatile("wgmma.fence.sync.aligned;" ::: "memory"))";
}

void model_wgmma_commit(Machine& machine) {
  machine.require_whole_warp("wgmma.commit_group");
  for (const int lane : machine.lanes()) machine.commit(lane, kWgmmaQueue);
}

std::string emit_wgmma_commit(const Call& /*applied*/, CEmitter& /*out*/) {
  return R"(asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"))";
}

void model_wgmma_wait(Machine& machine) {
  machine.require_whole_warp("wgmma.wait_group");
  for (const int lane : machine.lanes()) machine.wait_queue(lane, kWgmmaQueue, int_arg(machine, 0));
}

std::string emit_wgmma_wait(const Call& applied, CEmitter& /*out*/) {
  return fmt::format(R"(asm volatile("wgmma.wait_group.sync.aligned {};" ::: "memory"))", immediate(applied, 0));
}

// hold_operand(place, registers) is no instruction. It tells the passes that a buffer is in use up to here, and keeps
// the toolchain from moving work on that many 32-bit registers across this point.

std::string emit_hold(const Call& applied, CEmitter& out) {
  if (immediate(applied, 1) == 0) return {};
  const bool is_float32 = element_type(applied, 0) == DType::Float32;
  const std::string word = is_float32 ? "float" : "unsigned";
  const std::string name = out.helper("tl_hold_" + word, fmt::format(R"(template <int Count>
__device__ __forceinline__ void tl_hold_{0}({0}* r) {{
  #pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" : "+{1}"(r[i]) :: "memory");
}})",
                                                                     word, is_float32 ? 'f' : 'r'));
  return fmt::format("{}<{}>(({}*){})", name, immediate(applied, 1), word, out.expr(applied.args[0]));
}

// end_basic_block() is a branch that is never taken. ptxas schedules within basic blocks, and would otherwise hoist a
// wait above the work that was meant to overlap the gemm.

std::string emit_block_end(const Call& /*applied*/, CEmitter& out) {
  return device_function(
             out, "void", "tl_end_basic_block", "",
             R"(asm volatile("{ .reg .pred p; .reg .b32 r; again: mov.u32 r, %nctaid.x; setp.eq.u32 p, r, 0; @p bra again; }" ::: "memory");)") +
         "()";
}

}  // namespace

std::vector<Intrinsic> warpgroup_matrix_intrinsics() {
  using enum ArgUse;
  Op wgmma = with_traits(
      effect_op("wgmma_async", Effect::Issue, {Updates, Reads, Reads, Value, Value, Value, Value}, model_wgmma),
      {Trait::AsyncProxy, Trait::StartsProduct});
  wgmma.result = [](std::span<const Expr> args) {
    WgmmaDescriptor::of(args[kDescriptorOfA]);
    if (WgmmaDescriptor::of(args[kDescriptorOfB]).is_in_registers()) throw error({}, "needs B in shared memory");
    return DType::Void;
  };
  Op sparse = wgmma;
  sparse.name = "wgmma_sparse";
  sparse.args.push_back(Reads);
  wgmma.upgrade = with_descriptors;
  return {
      {wgmma, "wgmma", emit_wgmma},
      {sparse, "wgmma", emit_wgmma},
      wgmma_descriptor_intrinsic(),
      {with_traits(effect_op("warpgroup_arrive", Effect::Signal, {}, model_wgmma_fence), {Trait::OpensProducts}),
       "wgmma", emit_wgmma_fence},
      {effect_op("warpgroup_commit_batch", Effect::Signal, {}, model_wgmma_commit), "wgmma", emit_wgmma_commit},
      {with_traits(effect_op("wait_wgmma", Effect::Signal, {Value}, model_wgmma_wait), {Trait::AwaitsProducts}),
       "wgmma", emit_wgmma_wait},
      {with_traits(effect_op("hold_operand", Effect::Memory, {Reads, Value}, model_nothing), {Trait::HoldsOperand}), "",
       emit_hold},
      {effect_op("end_basic_block", Effect::Signal, {}, model_nothing), "", emit_block_end},
  };
}

}  // namespace tilec::cuda
