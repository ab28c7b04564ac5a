// Integers of 64 bits, as their low and high words.

fn tl_long(x: i32) -> vec2<u32> { return vec2<u32>(u32(x), u32(x >> 31u)); }

fn tl_long_add(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  let low = a.x + b.x;
  return vec2<u32>(low, a.y + b.y + u32(low < a.x));
}

fn tl_long_sub(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> { return vec2<u32>(a.x - b.x, a.y - b.y - u32(a.x < b.x)); }

fn tl_long_is_negative(a: vec2<u32>) -> bool { return a.y >= 0x80000000u; }

fn tl_long_negated_if(a: vec2<u32>, negates: bool) -> vec2<u32> {
  return select(a, tl_long_sub(vec2<u32>(), a), negates);
}

fn tl_long_abs(a: vec2<u32>) -> vec2<u32> { return tl_long_negated_if(a, tl_long_is_negative(a)); }

fn tl_wide_product(a: u32, b: u32) -> vec2<u32> {
  let middle = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
  let other = (a & 0xffffu) * (b >> 16u) + (middle & 0xffffu);
  return vec2<u32>(a * b, (a >> 16u) * (b >> 16u) + (middle >> 16u) + (other >> 16u));
}

fn tl_long_mul(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return tl_wide_product(a.x, b.x) + vec2<u32>(0u, a.x * b.y + a.y * b.x);
}

fn tl_ulong_less(a: vec2<u32>, b: vec2<u32>) -> bool { return select((a.y < b.y), (a.x < b.x), a.y == b.y); }

fn tl_long_less(a: vec2<u32>, b: vec2<u32>) -> bool { return select((i32(a.y) < i32(b.y)), (a.x < b.x), a.y == b.y); }

fn tl_long_shl(a: vec2<u32>, count: u32) -> vec2<u32> {
  let n = count & 31u;
  return select(vec2<u32>(a.x << n, (a.y << n) | ((a.x >> 1u) >> (31u - n))), vec2<u32>(0u, a.x << n), count >= 32u);
}

fn tl_ulong_shr(a: vec2<u32>, count: u32) -> vec2<u32> {
  let n = count & 31u;
  return select(vec2<u32>((a.x >> n) | ((a.y << 1u) << (31u - n)), a.y >> n), vec2<u32>(a.y >> n, 0u), count >= 32u);
}

fn tl_long_shr(a: vec2<u32>, count: u32) -> vec2<u32> {
  let sign = vec2<u32>(u32(i32(a.y) >> 31u));
  return tl_ulong_shr(a ^ sign, count) ^ sign;
}

fn tl_long_clz(a: vec2<u32>) -> u32 { return select(countLeadingZeros(a.y), 32u + countLeadingZeros(a.x), a.y == 0u); }

fn tl_long_popcount(a: vec2<u32>) -> u32 { return countOneBits(a.x) + countOneBits(a.y); }

fn tl_ulong_div(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  if (a.y | b.y) == 0u { return vec2<u32>(a.x / b.x, 0u); }
  var quotient = vec2<u32>();
  var rest = a;
  for (var place = i32(tl_long_clz(b)) - i32(tl_long_clz(a)); place >= 0; place--) {
    let part = tl_long_shl(b, u32(place));
    let fits = !tl_ulong_less(rest, part);
    rest = select(rest, tl_long_sub(rest, part), fits);
    quotient = tl_long_shl(quotient, 1u) | vec2<u32>(u32(fits), 0u);
  }
  return quotient;
}

fn tl_long_trunc_div(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return tl_long_negated_if(tl_ulong_div(tl_long_abs(a), tl_long_abs(b)), tl_long_is_negative(a ^ b));
}

fn tl_from_uint64(a: vec2<u32>) -> f32 {
  let zeros = tl_long_clz(a);
  let top = tl_long_shl(a, zeros & 63u);
  let lost = (top.y & 0xffu) | u32(top.x != 0u);
  let bits = ((189u - zeros) << 23u) + (top.y >> 8u);
  let rounded = bits + u32(lost + (bits & 1u) > 0x80u);
  return bitcast<f32>(select(rounded, 0u, zeros == 64u));
}

fn tl_from_int64(a: vec2<u32>) -> f32 {
  return bitcast<f32>(bitcast<u32>(tl_from_uint64(tl_long_abs(a))) | (a.y & 0x80000000u));
}

fn tl_to_uint64(x: f32) -> vec2<u32> {
  if tl_isnan(x) || x < 1.0f { return vec2<u32>(); }
  let exponent = (bitcast<u32>(x) >> 23u) - 127u;
  let top = vec2<u32>(0u, (bitcast<u32>(x) << 8u) | 0x80000000u);
  return select(tl_ulong_shr(top, 63u - exponent), vec2<u32>(0xffffffffu), exponent > 63u);
}

fn tl_to_int64(x: f32) -> vec2<u32> {
  let size = tl_to_uint64(abs(x));
  let limit = select(vec2<u32>(0xffffffffu, 0x7fffffffu), vec2<u32>(0u, 0x80000000u), x < 0.0f);
  return select(tl_long_negated_if(size, x < 0.0f), limit, tl_long_is_negative(size));
}
