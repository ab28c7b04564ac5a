// What WGSL lacks for 32-bit numbers. A shader gets the paragraphs whose names it uses.

// A constant expression may not be infinite or NaN, but a call is not one.
fn tl_float(bits: u32) -> f32 { return bitcast<f32>(bits); }

// Keeps a constant from being judged at compile time, in code that never runs.
fn tl_late(x: i32) -> i32 { return x; }

// A compiler may assume that x == x.
fn tl_isnan(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u; }

fn tl_isinf(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffffu) == 0x7f800000u; }

fn tl_isfinite(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffffu) < 0x7f800000u; }

fn tl_copysign(x: f32, y: f32) -> f32 {
  return bitcast<f32>((bitcast<u32>(x) & 0x7fffffffu) | (bitcast<u32>(y) & 0x80000000u));
}

fn tl_max(a: f32, b: f32) -> f32 { return select(select(max(a, b), a, tl_isnan(b)), b, tl_isnan(a)); }

fn tl_min(a: f32, b: f32) -> f32 { return select(select(min(a, b), a, tl_isnan(b)), b, tl_isnan(a)); }

// WGSL's quotient may be off by 2.5 ULP, even where it could be exact, and need not take a divisor beyond 2^126.
fn tl_divide(a: f32, b: f32) -> f32 {
  let scale = select(1.0f, 0.25f, abs(b) > 8e37f);
  let rough = (a * scale) / (b * scale);
  let step = fma(-rough, b, a) / b;
  return select(rough, rough + step, tl_isfinite(step) & (step != 0.0f));
}

// Mesa 22 folds the second half of a constant to zero.
fn tl_half(bits: u32, shift: u32) -> f16 { return f16(unpack2x16float(bits >> shift).x); }

fn tl_bits_of_halves(low: f16, high: f16) -> u32 { return pack2x16float(vec2<f32>(f32(low), f32(high))); }

var<workgroup> tl_uniform_slot: u32;

// A value that all threads have alike, in a form that the uniformity analysis can tell so.
fn tl_uniform(value: bool, thread: u32) -> bool {
  if thread == 0u { tl_uniform_slot = u32(value); }
  return workgroupUniformLoad(&tl_uniform_slot) != 0u;
}
