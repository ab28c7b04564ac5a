#include "backends/cuda/ops/matrix_model.h"

#include <array>
#include <cmath>
#include <cstring>

#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

/// The 16 bits of metadata for `part` of a row. Of 8-bit elements a lane has two parts of one row, and otherwise one
/// part of two rows.
uint64_t metadata_part(Machine& machine, int arg, int row, int part, bool of_bytes) {
  const int lane = row % 8 * 4 + (of_bytes ? part / 2 * 2 + row / 8 : part);
  uint16_t bits = 0;
  machine.read(lane, machine.pointer(arg, lane) + (of_bytes ? part % 2 : row / 8) * 2,
               std::as_writable_bytes(std::span(&bits, 1)));
  return bits;
}

}  // namespace

void read_operands(Machine& machine, int lane, Pointer from, DType dtype, int count, double* values) {
  constexpr uint64_t kTf32Bits = 0xFFFFE000;
  const int size = bytes_of(dtype);
  std::array<std::byte, 16> bytes{};
  machine.read(lane, from, std::span(bytes).first(static_cast<size_t>(count) * bits_of(dtype) / 8));
  for (int i = 0; i < count; ++i) {
    Scalar element{dtype};
    std::memcpy(&element.bits, &bytes[static_cast<size_t>(i) * bits_of(dtype) / 8], size);
    if (is_four_bit(dtype)) element.bits = element.bits >> i % 2 * 4 & 15;
    if (dtype == DType::Float32) element.bits &= kTf32Bits;
    values[i] = element.as_double();
  }
}

double read_scale(Machine& machine, int lane, Pointer from, DType dtype) {
  double scale = 0;
  read_operands(machine, lane, from, dtype, 1, &scale);
  return std::abs(scale);
}

Scalar add_product(Scalar sum, const Matrix& a, int row, const Matrix& b, int column) {
  double exact = sum.as_double();
  for (int k = 0; k < a.columns; ++k) exact += a.at(row, k) * b.at(column, k);
  return is_float(sum.dtype) ? Scalar::from_double(sum.dtype, exact)
                             : Scalar::from_int(sum.dtype, static_cast<int64_t>(exact));
}

Matrix read_a_registers(Machine& machine, int arg, DType dtype) {
  const int per_register = 32 / bits_of(dtype);
  Matrix a{16, 8 * per_register};
  for (const int lane : machine.lanes()) {
    for (int reg = 0; reg < 4; ++reg) {
      double& first = a.at(lane / 4 + reg % 2 * 8, (reg / 2 * 4 + lane % 4) * per_register);
      read_operands(machine, lane, machine.pointer(arg, lane) + reg * 4, dtype, per_register, &first);
    }
  }
  return a;
}

Matrix expand_sparse(Machine& machine, const Matrix& kept, DType dtype, int arg) {
  const int size = bytes_of(dtype);
  const int per_nibble = size == 4 ? 1 : 2;
  Matrix a{16, 2 * kept.columns};
  for (int row = 0; row < a.rows; ++row) {
    for (int k = 0; k < kept.columns; ++k) {
      const int group = k / per_nibble;
      const int nibble = static_cast<int>(metadata_part(machine, arg, row, group / 4, size == 1) >> group % 4 * 4 & 15);
      const bool is_valid = size == 4 ? nibble == 0b0100 || nibble == 0b1110 : nibble % 4 != nibble / 4;
      if (!is_valid) machine.fault(fmt::format("{:#06b} is not valid metadata for a sparse operand", nibble));
      const int place = size == 4 ? (nibble == 0b1110 ? 1 : 0) : nibble >> k % 2 * 2 & 3;
      a.at(row, group * 2 * per_nibble + place) = kept.at(row, k);
    }
  }
  return a;
}

void accumulate(Machine& machine, int lane, int arg, const Matrix& a, const Matrix& b, bool keeps_old) {
  const DType dtype = machine.element_type(arg);
  const size_t size = bytes_of(dtype);
  const int count = b.rows / 2;
  std::vector<std::byte> registers(count * size);
  if (keeps_old) machine.read(lane, machine.pointer(arg, lane), registers);
  for (int i = 0; i < count; ++i) {
    const int row = lane / 4 + i / 2 % 2 * 8;
    const int column = i / 4 * 8 + lane % 4 * 2 + i % 2;
    Scalar element{dtype};
    std::memcpy(&element.bits, &registers[i * size], size);
    element = add_product(element, a, row, b, column);
    std::memcpy(&registers[i * size], &element.bits, size);
  }
  machine.write(lane, machine.pointer(arg, lane), registers);
}

}  // namespace tilec::cuda
