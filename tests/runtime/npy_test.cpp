#include "tilec/runtime/npy.h"

#include <gmock/gmock.h>

#include "tilec/support/error.h"

namespace tilec {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using namespace std::string_literals;

std::string npy_file(const std::string& header, const std::string& data, char version = 1) {
  std::string bytes = "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size());
  bytes.append(version == 1 ? 1 : 3, '\0');
  return bytes + header + data;
}

std::vector<double> values_of(const Tensor& tensor) {
  std::vector<double> values;
  for (int64_t n = 0; n < tensor.size(); ++n) values.push_back(tensor.get(n).as_double());
  return values;
}

TEST(Npy, RoundTripsEveryShapeAndStride) {
  for (const auto& [shape, strides] :
       std::vector<std::pair<Extents, Extents>>{{{}, {}}, {{0, 3}, {}}, {{5}, {}}, {{2, 3}, {1, 7}}}) {
    const Tensor tensor(DType::Int16, shape, strides);
    for (int64_t n = 0; n < tensor.size(); ++n) tensor.set(n, Scalar::from_int(DType::Int16, n - 2));
    const Tensor back = decode_npy(encode_npy(tensor), "x.npy");
    EXPECT_EQ(back.shape(), shape);
    EXPECT_EQ(values_of(back), values_of(tensor));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(back.data()) % 64, 0);
  }
}

TEST(Npy, BFloat16TravelsAsFloat32) {
  const Tensor tensor(DType::BFloat16, {1});
  tensor.set(0, Scalar::from_double(DType::BFloat16, 1.5));
  const Tensor back = decode_npy(encode_npy(tensor), "x.npy");
  EXPECT_EQ(back.dtype(), DType::Float32);
  EXPECT_EQ(back.get(0).as_double(), 1.5);
}

TEST(Npy, ReadsFortranOrderAndBigEndianInEveryVersion) {
  for (const char version : {1, 2, 3}) {
    const std::string file =
        npy_file("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }", "\0\1\0\2\0\3\0\4\0\5\1\0"s, version);
    EXPECT_EQ(values_of(decode_npy(file, "x.npy")), (std::vector<double>{1, 3, 5, 2, 4, 256}));
  }
}

TEST(Npy, EveryTruncationIsDiagnosed) {
  const std::string file = encode_npy(Tensor(DType::Float32, {3}));
  for (size_t size = 6; size < file.size(); ++size) {
    EXPECT_THAT([&] { decode_npy(file.substr(0, size), "x.npy"); }, ThrowsMessage<Diagnostic>(HasSubstr("truncated")));
  }
}

TEST(Npy, RefusesWhatItCannotRead) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"PK\3\4", "not a NumPy"},
      {npy_file("{'descr': '<c8', 'fortran_order': False, 'shape': (), }", ""), "<c8"},
      {npy_file("{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (), }", ""), "structured"},
      {npy_file("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,", ""), "malformed"},
      {npy_file("{'descr': '<f4', 'fortran_order': False, 'shape': (9999999999, 9999999999), }", ""), "too large"}};
  for (const auto& entry : cases) {
    EXPECT_THAT([&] { decode_npy(entry.first, "x.npy"); }, ThrowsMessage<Diagnostic>(HasSubstr(entry.second)));
  }
}

TEST(Tensor, BorrowsThroughDLPack) {
  const Tensor owner(DType::Float8E4M3, {2, 3}, {4, 1});
  const Tensor borrowed = Tensor::borrow(owner.dlpack());
  borrowed.set(4, Scalar::from_double(DType::Float32, 2));
  EXPECT_EQ(borrowed.dtype(), DType::Float8E4M3);
  EXPECT_EQ(owner.get(4).as_double(), 2);
}

}  // namespace
}  // namespace tilec
