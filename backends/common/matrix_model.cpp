#include "backends/common/matrix_model.h"

#include <cstring>
#include <optional>

#include "src/support/errors.h"

namespace tilec {
namespace {

/// Row-major. A double holds any operand, and any product of two, exactly.
std::vector<double> gather(Machine& machine, const MatrixOperand& operand, int rows, int columns, const char* name) {
  const DType dtype = machine.element_type(operand.arg);
  const size_t size = bytes_of(dtype);
  std::vector<double> values(static_cast<size_t>(rows) * columns);
  std::vector<std::optional<uint64_t>> seen(values.size());
  std::vector<std::byte> registers(operand.count * size / (operand.holds_float4 ? 2 : 1));
  for (const int lane : machine.lanes()) {
    machine.read(lane, machine.pointer(operand.arg, lane), registers);
    for (int reg = 0; reg < operand.count; ++reg) {
      Scalar element{dtype};
      if (operand.holds_float4) {
        element = {DType::Float4E2M1Unpacked, std::to_integer<uint64_t>(registers[reg / 2]) >> (reg % 2 * 4) & 15};
      } else {
        std::memcpy(&element.bits, &registers[reg * size], size);
      }
      const auto [row, column] = operand.place(lane, reg);
      const size_t at = static_cast<size_t>(row) * columns + column;
      if (seen[at].value_or(element.bits) != element.bits) {
        machine.fault(
            fmt::format("{} needs the lanes that hold element [{}, {}] of an operand to agree", name, row, column));
      }
      seen[at] = element.bits;
      values[at] = element.as_double() * (operand.scale ? operand.scale({row, column}) : 1);
    }
  }
  return values;
}

}  // namespace

void require_warp_of(Machine& machine, int lanes, const char* name) {
  if (machine.warp_size() != lanes)
    machine.fault(
        fmt::format("{} needs warps of {} lanes, but this target's have {}", name, lanes, machine.warp_size()));
  machine.require_whole_warp(name);
}

void model_matrix_product(Machine& machine, const MatrixProduct& product) {
  require_warp_of(machine, product.lanes, product.name);
  const std::vector<double> a = gather(machine, product.a, product.size, product.depth, product.name);
  const std::vector<double> b = gather(machine, product.b, product.depth, product.size, product.name);
  const std::vector<double> c = gather(machine, product.c, product.size, product.size, product.name);
  const DType dtype = machine.element_type(product.result_arg);
  const size_t size = bytes_of(dtype);
  std::vector<std::byte> registers(product.c.count * size);
  for (const int lane : machine.lanes()) {
    for (int reg = 0; reg < product.c.count; ++reg) {
      const auto [row, column] = product.c.place(lane, reg);
      double sum = c[row * product.size + column];
      for (int k = 0; k < product.depth; ++k) sum += a[row * product.depth + k] * b[k * product.size + column];
      const Scalar element =
          is_float(dtype) ? Scalar::from_double(dtype, sum) : Scalar::from_int(dtype, static_cast<int64_t>(sum));
      std::memcpy(&registers[reg * size], &element.bits, size);
    }
    machine.write(lane, machine.pointer(product.result_arg, lane), registers);
  }
}

}  // namespace tilec
