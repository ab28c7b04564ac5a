// The functions that WGSL lacks, or allows to be crude or to fail on ordinary numbers.

// ln((1 + s) / (1 - s)), for |s| up to 0.18.
fn tl_log_series(s: f32) -> f32 {
  let z = s * s;
  return s * (2.0f + z * (2.0f / 3.0f + z * (2.0f / 5.0f + z * (2.0f / 7.0f + z * (2.0f / 9.0f)))));
}

// Near 1, WGSL bounds only the absolute error.
fn tl_log2(x: f32) -> f32 {
  return select(log2(x), tl_log_series((x - 1.0f) / (x + 1.0f)) * 1.442695041f, (x > 0.7f) & (x < 1.42f));
}

fn tl_log(x: f32) -> f32 { return tl_log2(x) * 0.6931471806f; }

fn tl_log10(x: f32) -> f32 { return tl_log2(x) * 0.3010299957f; }

fn tl_log1p(x: f32) -> f32 { return select(tl_log(1.0f + x), tl_log_series(x / (x + 2.0f)), (x > -0.3f) & (x < 0.42f)); }

// WGSL's root may be the inverse of an inverse root, and need not be exact for a square.
fn tl_sqrt(x: f32) -> f32 {
  let rough = sqrt(x);
  let step = fma(-rough, rough, x) * 0.5f / rough;
  return select(rough, rough + step, tl_isfinite(step));
}

// Near 0, the continued fraction.
fn tl_tanh(x: f32) -> f32 {
  let z = x * x;
  let near = x * (945.0f + z * (105.0f + z)) / (945.0f + z * (420.0f + z * 15.0f));
  let decay = exp(-2.0f * abs(x));
  return select(tl_copysign((1.0f - decay) / (1.0f + decay), x), near, z < 0.7f);
}

// The power series below 1, and above it formula 7.1.26 of Abramowitz and Stegun.
fn tl_erf(x: f32) -> f32 {
  let z = x * x;
  let high = -1.0f / 1320.0f + z * (1.0f / 9360.0f + z * (-1.0f / 75600.0f + z * (1.0f / 685440.0f - z / 6894720.0f)));
  let sum = 1.0f + z * (-1.0f / 3.0f + z * (0.1f + z * (-1.0f / 42.0f + z * (1.0f / 216.0f + z * high))));
  let t = 1.0f / (1.0f + 0.3275911f * abs(x));
  let tail = 0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f)));
  return select(tl_copysign(1.0f - t * tail * exp(-z), x), x * 1.128379167f * sum, z < 1.0f);
}

fn tl_round_away(x: f32) -> f32 {
  let whole = trunc(x);
  return select(whole, whole + tl_copysign(1.0f, x), abs(x - whole) >= 0.5f);
}

// The bits of 2/pi, after a word of zeros.
var<private> tl_two_over_pi: array<u32, 8> = array<u32, 8>(
    0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu);

fn tl_two_over_pi_from(bit: u32) -> u32 {
  return tl_long_shl(vec2<u32>(tl_two_over_pi[bit / 32u + 1u], tl_two_over_pi[bit / 32u]), bit % 32u).y;
}

// sin(|x| + quarters * pi/2). The angle is reduced in integers, which no compiler may rearrange.
fn tl_turned_sin(x: f32, quarters: u32) -> f32 {
  var angle = abs(x);
  var turn = quarters;
  if angle > 0.785f {
    let digits = (bitcast<u32>(x) & 0x7fffffu) | 0x800000u;
    let first = (bitcast<u32>(angle) >> 23u) - 120u;
    let window = vec2<u32>(tl_two_over_pi_from(first + 32u), tl_two_over_pi_from(first));
    let carry = tl_wide_product(digits, tl_two_over_pi_from(first + 64u)).y;
    let turns = tl_long_add(tl_long_mul(window, vec2<u32>(digits, 0u)), vec2<u32>(carry, 0u));
    turn += (turns.y + 0x20000000u) >> 30u;
    angle = tl_from_int64(tl_long_shl(turns, 2u)) * 8.515303950e-20f;
  }
  let z = angle * angle;
  let odd = angle + angle * z * (-1.0f / 6.0f + z * (1.0f / 120.0f + z * (-1.0f / 5040.0f + z / 362880.0f)));
  let even = 1.0f + z * (-0.5f + z * (1.0f / 24.0f + z * (-1.0f / 720.0f + z * (1.0f / 40320.0f - z / 3628800.0f))));
  let value = bitcast<u32>(select(odd, even, (turn & 1u) != 0u)) ^ ((turn & 2u) << 30u);
  return bitcast<f32>(select(0x7fc00000u, value, tl_isfinite(x)));
}

fn tl_sin(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(tl_turned_sin(x, 0u)) ^ (bitcast<u32>(x) & 0x80000000u)); }

fn tl_cos(x: f32) -> f32 { return tl_turned_sin(x, 1u); }

fn tl_tan(x: f32) -> f32 { return tl_sin(x) / tl_cos(x); }

// The continued fraction, on an angle that is brought within pi/8 of zero.
fn tl_atan(x: f32) -> f32 {
  let size = abs(x);
  let is_middle = size > 0.4142135f;
  let is_large = size > 2.4142135f;
  let t = select(select(size, (size - 1.0f) / (size + 1.0f), is_middle), -1.0f / size, is_large);
  let z = t * t;
  let rest = t * (1155.0f + z * (1190.0f + z * 231.0f)) / (1155.0f + z * (1575.0f + z * (525.0f + z * 25.0f)));
  return tl_copysign(select(select(0.0f, 0.7853981634f, is_middle), 1.570796327f, is_large) + rest, x);
}

fn tl_atan2(y: f32, x: f32) -> f32 {
  let slope = select(select(abs(tl_divide(y, x)), 1.0f, abs(x) == abs(y)), 0.0f, y == 0.0f);
  let angle = select(tl_atan(slope), 3.141592654f - tl_atan(slope), bitcast<i32>(x) < 0);
  return select(tl_copysign(angle, y), tl_float(0x7fc00000u), tl_isnan(x) | tl_isnan(y));
}

// Small whole exponents are multiplied out, so that exact powers are.
fn tl_pow(x: f32, y: f32) -> f32 {
  if bitcast<u32>(x) == 0x3f800000u || (bitcast<u32>(y) << 1u) == 0u { return 1.0f; }
  if tl_isnan(x) || tl_isnan(y) { return tl_float(0x7fc00000u); }
  if x == -1.0f && tl_isinf(y) { return 1.0f; }
  let is_whole = y == trunc(y);
  if x < 0.0f && tl_isfinite(x) && !is_whole { return tl_float(0x7fc00000u); }
  var size = exp2(y * tl_log2(abs(x)));
  if is_whole && abs(y) <= 32.0f && size > 1e-37f && size < 1e37f {
    var product = 1.0f;
    for (var bit = 32u; bit > 0u; bit >>= 1u) { product *= product * select(1.0f, abs(x), (u32(abs(y)) & bit) != 0u); }
    size = select(product, tl_divide(1.0f, product), y < 0.0f);
  }
  return select(size, tl_copysign(size, x), is_whole & (y * 0.5f != trunc(y * 0.5f)));
}

// Long division of the digits.
fn tl_fmod(x: f32, y: f32) -> f32 {
  let bits = bitcast<vec2<u32>>(vec2<f32>(x, y)) & vec2<u32>(0x7fffffffu);
  if !tl_isfinite(x) || tl_isnan(y) || bits.y == 0u { return tl_float(0x7fc00000u); }
  if bits.x < bits.y { return x; }
  let exponents = max(bits >> vec2<u32>(23u), vec2<u32>(1u));
  let digits = bits - ((exponents - 1u) << vec2<u32>(23u));
  var rest = digits.x % digits.y;
  for (var left = exponents.x - exponents.y; left > 0u; left -= min(left, 8u)) { rest = (rest << min(left, 8u)) % digits.y; }
  let shift = min(countLeadingZeros(rest) - 8u, exponents.y - 1u);
  return tl_copysign(bitcast<f32>(select(((exponents.y - 1u - shift) << 23u) + (rest << shift), 0u, rest == 0u)), x);
}
