#include "backends/common/soft_math.h"

#include "src/support/errors.h"

namespace tilec {
namespace {

/// In the text, `$real` is the type and any other `$name` the math function of that name.
struct Definition {
  std::string_view op;
  DType dtype;  ///< Void for both float32 and float64
  std::string_view parameters;
  std::string_view body;
};

constexpr Definition kDefinitions[] = {
    {"rsqrt", DType::Void, "$real x", "return 1 / $sqrt(x);"},

    // The quotient undoes the rounding of 1 + x.
    {"log1p", DType::Void, "$real x", R"(const $real u = 1 + x;
  if (u == 1) return x;
  return $isinf(u) ? $log(u) : $log(u) * (x / (u - 1));)"},

    // Near 0, the series of sinh over that of cosh.
    {"tanh", DType::Void, "$real x", R"(if (!($fabs(x) < 1)) return $copysign(1 - 2 / ($exp(2 * $fabs(x)) + 1), x);
  $real odd = 1, even = 1;
  for (int n = sizeof x == 4 ? 10 : 18; n > 0; n -= 2) {
    odd = 1 + odd * (x * x) * (($real)1 / (n * (n + 1)));
    even = 1 + even * (x * x) * (($real)1 / (n * (n - 1)));
  }
  return x * odd / even;)"},

    // The power series below 1, and above it formula 7.1.26 of Abramowitz and Stegun.
    {"erf", DType::Float32, "float x", R"(const float square = x * x;
  if (square < 1) {
    float sum = 1;
    for (int n = 10; n > 0; --n) sum = 1 - sum * square * ((2.0f * n - 1) / (n * (2 * n + 1)));
    return x * 1.12837917f * sum;
  }
  const float t = 1 / (1 + 0.3275911f * $fabs(x));
  const float tail = 0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f)));
  return $copysign(1 - t * tail * $exp(-square), x);)"},

    // Formula 7.1.6 there, whose terms are all positive.
    {"erf", DType::Float64, "double x", R"(const double square = x * x;
  if (square > 36) return $copysign(1.0, x);
  double sum = 1;
  for (int n = square < 1 ? 20 : 110; n > 0; --n) sum = 1 + sum * square / (n + 0.5);
  return x * 1.1283791670955126 * (sum * $exp(-square));)"},

    {"exp", DType::Float64, "double x", R"(if (x != x) return x;
  x = $fmin($fmax(x, -800.0), 800.0);
  const double whole = $rint(x * 1.4426950408889634);
  const double rest = $fma(whole, -2.3190468138462996e-17, $fma(whole, -0.6931471805599453, x));
  double sum = 1;
  for (int n = 14; n > 0; --n) sum = $fma(sum, rest * (1.0 / n), 1.0);
  return $ldexp(sum, (int)whole);)"},

    {"exp2", DType::Float64, "double x", R"(if (x != x) return x;
  x = $fmin($fmax(x, -1200.0), 1200.0);
  const double whole = $rint(x);
  return $ldexp($exp((x - whole) * 0.6931471805599453), (int)whole);)"},

    // The logarithm of a positive finite number, and in `low` what rounding took from it. With x = m * 2^e and
    // s = (m - 1) / (m + 1), it is e ln 2 + 2s + 2s^3/3 + ...
    {"long_log", DType::Float64, "double x, double* low", R"(int e;
  double m = $frexp(x, &e);
  if (m < 0.7071067811865476) m *= 2, --e;
  const double f = m - 1;
  const double s = f / (f + 2);
  const double s_low = $fma(-s, f, f - 2 * s) / (f + 2);
  double series = 0;
  for (int n = 25; n > 1; n -= 2) series = (series + 2.0 / n) * (s * s);
  const double whole = e * 0.6931471805599453;
  const double whole_low = $fma(e, 0.6931471805599453, -whole) + e * 2.3190468138462996e-17;
  const double head = whole + 2 * s;
  const double tail = (whole - head + 2 * s) + (whole_low + s_low * (2 + 2 * s * s) + s * series);
  const double high = head + tail;
  *low = head - high + tail;
  return high;)"},

    {"log", DType::Float64, "double x", R"(if (x <= 0) return x == 0 ? -__builtin_inf() : __builtin_nan("");
  double low;
  return $isfinite(x) ? $long_log(x, &low) : x;)"},

    {"log2", DType::Float64, "double x", R"(if (!(x > 0 && $isfinite(x))) return $log(x);
  double low;
  const double high = $long_log(x, &low);
  return $fma(high, 1.4426950408889634, low * 1.4426950408889634 + high * 2.0355273740931033e-17);)"},

    {"log10", DType::Float64, "double x", R"(if (!(x > 0 && $isfinite(x))) return $log(x);
  double low;
  const double high = $long_log(x, &low);
  return $fma(high, 0.4342944819032518, low * 0.4342944819032518 + high * 1.098319650216765e-17);)"},

    {"pow", DType::Float64, "double x, double y", R"(if (x == 1 || y == 0 || (x == -1 && $isinf(y))) return 1;
  const bool is_whole = y == $trunc(y);
  if (x < 0 && $isfinite(x) && !is_whole) return __builtin_nan("");
  const double sign = is_whole && y / 2 != $trunc(y / 2) ? $copysign(1.0, x) : 1.0;
  double low = 0;
  const double high = x != 0 && $isfinite(x) ? $long_log($fabs(x), &low) : $log($fabs(x));
  const double product = y * high;
  const double rough = $exp(product);
  if (rough == 0 || !$isfinite(rough)) return sign * rough;
  return sign * $fma(rough, $fma(y, high, -product) + y * low, rough);)"},

    // sin(x + quarters * pi/2). A large x is reduced with the 128 bits of 2/pi that matter at its exponent.
    {"turned_sin", DType::Float64, "double x, int quarters", R"(if (!$isfinite(x)) return x - x;
  double rest;
  if ($fabs(x) < 1e9) {
    const double whole = $rint(x * 0.6366197723675814);
    rest = $fma(whole, -6.123233995736766e-17, $fma(whole, -1.5707963267948966, x));
    quarters += (int)whole;
  } else {
    static constexpr unsigned long long two_over_pi[] = {
        0, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
        0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
        0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
        0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08};
    int e;
    const long long mantissa = (long long)$ldexp($frexp(x, &e), 53);
    const unsigned long long* const words = two_over_pi + (e + 9) / 64;
    const int shift = (e + 9) % 64;
    const unsigned __int128 window = ((unsigned __int128)words[0] << 64 | words[1]) << shift | words[2] >> 1 >> (63 - shift);
    const unsigned __int128 turns = window * mantissa;
    quarters += (int)(((turns >> 125) + 1) >> 1);
    const double fraction = (long long)(turns >> 62) + $ldexp((unsigned long long)(turns << 2), -64);
    rest = $ldexp(fraction, -64) * 1.5707963267948966;
  }
  const int is_sine = 1 - (quarters & 1);
  double sum = 1;
  for (int n = 18; n > 0; n -= 2) sum = 1 - sum * (rest * rest) * (is_sine ? 1.0 / (n * (n + 1)) : 1.0 / (n * (n - 1)));
  if (is_sine) sum *= rest;
  return quarters & 2 ? -sum : sum;)"},

    {"sin", DType::Float64, "double x", "return x == 0 ? x : $turned_sin(x, 0);"},
    {"cos", DType::Float64, "double x", "return $turned_sin(x, 1);"},
    {"tan", DType::Float64, "double x", "return $sin(x) / $cos(x);"},

    // Halves the angle twice, and sums the series.
    {"atan", DType::Float64, "double x", R"(if ($fabs(x) < 1e-9) return x;
  const bool is_steep = $fabs(x) > 1;
  double t = is_steep ? 1 / $fabs(x) : $fabs(x);
  for (int n = 0; n < 2; ++n) t /= 1 + $sqrt(1 + t * t);
  double sum = 0;
  for (int n = 25; n > 0; n -= 2) sum = 1.0 / n - sum * (t * t);
  return $copysign(is_steep ? 1.5707963267948966 - 4 * t * sum : 4 * t * sum, x);)"},

    {"atan2", DType::Float64, "double y, double x", R"(if (x != x || y != y) return x + y;
  const double angle = y == 0 ? 0.0 : $atan($fabs(x) == $fabs(y) ? 1.0 : $fabs(y / x));
  return $copysign($copysign(1.0, x) < 0 ? 3.141592653589793 - angle : angle, y);)"},

    // Long division, in which every subtraction is exact.
    {"fmod", DType::Float64, "double x, double y", R"(if (!$isfinite(x) || y != y || y == 0) return __builtin_nan("");
  double rest = $fabs(x);
  while (rest >= $fabs(y)) {
    int e, ignored;
    const double leading = $frexp(rest, &e);
    const double divisor = $frexp($fabs(y), &ignored);
    rest -= $ldexp(divisor, divisor > leading ? e - 1 : e);
  }
  return $copysign(rest, x);)"},
};

const Definition* find_definition(std::string_view op, DType dtype) {
  for (const Definition& definition : kDefinitions) {
    if (definition.op == op && (definition.dtype == dtype || definition.dtype == DType::Void)) return &definition;
  }
  return nullptr;
}

std::string expand(std::string_view text, DType dtype, CEmitter& out) {
  std::string expanded;
  for (size_t mark = text.find('$'); mark != text.npos; mark = text.find('$')) {
    const size_t end = text.find_first_of(" ()", mark);
    const std::string name(text.substr(mark + 1, end - mark - 1));
    expanded += text.substr(0, mark);
    expanded += name == "real" ? out.type_name(dtype) : out.math_function(name, dtype);
    text.remove_prefix(end);
  }
  return expanded += text;
}

}  // namespace

std::string soft_math_function(const std::string& op, DType dtype, CEmitter& out) {
  const std::string name = fmt::format("tl_{}{}", op, dtype == DType::Float32 ? "f" : "");
  if (const Definition* own = find_definition(op, dtype)) {
    return out.function(out.type_name(dtype), name, expand(own->parameters, dtype, out), expand(own->body, dtype, out));
  }
  const Definition* wide = find_definition(op, DType::Float64);
  if (wide == nullptr) throw error({}, "T.{} is not supported yet on this target", op);
  const bool is_binary = wide->parameters.find(',') != std::string_view::npos;
  const std::string body =
      fmt::format("return (float){}({});", out.math_function(op, DType::Float64), is_binary ? "a, b" : "a");
  return out.function("float", name, is_binary ? "float a, float b" : "float a", body);
}

}  // namespace tilec
