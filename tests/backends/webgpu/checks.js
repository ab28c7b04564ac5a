// The part of in_browser.py that runs in the page.

const adapter = await navigator.gpu.requestAdapter();
const device = await adapter.requestDevice({ requiredFeatures: ["subgroups", "shader-f16"].filter((name) => adapter.features.has(name)) });

/** Tint's errors and warnings. */
export async function complaints(code) {
  // SwiftShader has no f16, which only ever names the entries of an array, so f32 stands in for it.
  if (!device.features.has("shader-f16")) code = code.replace("enable f16;", "").replace(/\bf16\b/g, "f32").replace(/0\.0h/g, "0.0f");
  const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
  return messages.map(({ lineNum, message }) => `line ${lineNum}: ${message}`).join("\n");
}

function bufferOf(values, usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC) {
  const buffer = device.createBuffer({ size: Math.ceil(values.byteLength / 16) * 16, usage, mappedAtCreation: true });
  new values.constructor(buffer.getMappedRange()).set(values);
  buffer.unmap();
  return buffer;
}

async function expectHolds(buffer, wanted) {
  const copy = device.createBuffer({ size: buffer.size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, copy, 0, buffer.size);
  device.queue.submit([encoder.finish()]);
  await copy.mapAsync(GPUMapMode.READ);
  const got = new wanted.constructor(copy.getMappedRange());
  const at = wanted.findIndex((value, n) => got[n] !== value);
  if (at >= 0) throw new Error(`element ${at} is ${got[at]}, not ${wanted[at]}`);
}

function expectRefusal(call, words) {
  try {
    call();
  } catch (refusal) {
    if (refusal.message.includes(words)) return;
    throw refusal;
  }
  throw new Error(`nothing said "${words}"`);
}

const counting = (length) => Float32Array.from({ length }, (_, n) => n);

const CHECKS = {
  async scalars(kernel) {
    const given = { Out: bufferOf(new BigInt64Array(5)), small: -7, flag: true, wide: -(2n ** 60n) - 5n, real: 1.25, word: 2 ** 32 - 3 };
    kernel.run(given);
    await expectHolds(given.Out, BigInt64Array.of(-7n, 1n, given.wide, 5n, BigInt(given.word)));
    expectRefusal(() => kernel.run({ ...given, small: 128 }), "'small' must be from -128 to 127");
    expectRefusal(() => kernel.run({ ...given, word: 0.5 }), "'word' must be an integer");
    expectRefusal(() => kernel.run({ ...given, real: undefined }), "'real' must be a number");
  },

  async long_grid(kernel) {
    const Out = bufferOf(new Int32Array(140000));
    kernel.run({ Out });
    await expectHolds(Out, Int32Array.from({ length: 140000 }, (_, n) => (n % 70000) * 2 + Math.floor(n / 70000)));
  },

  async two_launches(kernel) {
    const given = { n: 201, loop: bufferOf(counting(201)), fn: bufferOf(counting(201)), select: 2 };
    kernel.run(given);
    kernel.run({ ...given, n: 0 });
    await expectHolds(given.fn, counting(201).map((n) => (200 - n) * 2));
  },

  /** Two calls in one submission, of which the second has rows that are not aligned. */
  async rows(kernel) {
    const calls = [132, 67].map((n) => ({ n, A: bufferOf(counting(3 * n)), B: bufferOf(new Float32Array(3 * n)) }));
    const encoder = device.createCommandEncoder();
    for (const given of calls) kernel.encode(encoder, given);
    device.queue.submit([encoder.finish()]);
    for (const { n, B } of calls) await expectHolds(B, counting(3 * n).map((at) => at + Math.floor(at / n)));
    const [given] = calls;
    expectRefusal(() => kernel.run({ ...given, n: 133 }), "'A' needs a buffer of 1600 bytes, not 1584");
    expectRefusal(() => kernel.run({ ...given, n: -1 }), "negative size");
    expectRefusal(() => kernel.run({ ...given, B: given.A }), "writes 'B', whose buffer is also 'A'");
    expectRefusal(() => kernel.run({ ...given, A: bufferOf(counting(396), GPUBufferUsage.UNIFORM) }), "STORAGE");
  },
};

export async function problemsOfModules() {
  const problems = [];
  for (const [name, check] of Object.entries(CHECKS)) {
    device.pushErrorScope("validation");
    const kernel = await (await import(`./${name}.js`)).create(device);
    await check(kernel).catch((failure) => problems.push(`${name}: ${failure.message}`));
    const invalid = await device.popErrorScope();
    if (invalid) problems.push(`${name}: ${invalid.message}`);
  }
  return problems;
}
