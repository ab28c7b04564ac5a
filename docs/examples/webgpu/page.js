import * as attention from "./attention.js";
import * as matmul from "./matmul.js";

const SAMPLES = 64;
const TOLERANCE = 1e-4;
const TIMED_MILLISECONDS = 300;

function sum(count, term) {
  let total = 0;
  for (let n = 0; n < count; n++) total += term(n);
  return total;
}

function describeMatmul() {
  const [[M, K], [, N]] = [matmul.parameters.A.shape, matmul.parameters.B.shape];
  const element = ({ A, B }, at) => sum(K, (k) => A[Math.floor(at / N) * K + k] * B[k * N + (at % N)]);
  return { title: "GEMM", module: matmul, output: "C", operations: 2 * M * N * K, element };
}

function describeAttention() {
  const [batch, heads, length, dim] = attention.parameters.Q.shape;
  function element({ Q, K, V }, at) {
    const [query, head] = [at - (at % dim), at - (at % (length * dim))];
    const score = (key) => sum(dim, (d) => Q[query + d] * K[head + key * dim + d]) / Math.sqrt(dim);
    const weights = Array.from({ length }, (_, key) => Math.exp(score(key)));
    return sum(length, (key) => weights[key] * V[head + key * dim + (at % dim)]) / sum(length, (key) => weights[key]);
  }
  const operations = 4 * batch * heads * length * length * dim;
  return { title: "Attention", module: attention, output: "Out", operations, element };
}

function upload(device, values) {
  const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
  const buffer = device.createBuffer({ size: Math.ceil(values.byteLength / 16) * 16, usage });
  device.queue.writeBuffer(buffer, 0, values);
  return buffer;
}

async function download(device, buffer) {
  const copy = device.createBuffer({ size: buffer.size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, copy, 0, buffer.size);
  device.queue.submit([encoder.finish()]);
  await copy.mapAsync(GPUMapMode.READ);
  return new Float32Array(copy.getMappedRange());
}

/** Doubles the number of calls until the wait for them no longer counts. */
async function millisecondsOf(device, call) {
  for (let calls = 1; ; calls *= 2) {
    const start = performance.now();
    for (let n = 0; n < calls; n++) call();
    await device.queue.onSubmittedWorkDone();
    const spent = performance.now() - start;
    if (spent > TIMED_MILLISECONDS) return spent / calls;
  }
}

async function show({ title, module, output, operations, element }) {
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new Error("this browser offers no WebGPU adapter");
  const device = await adapter.requestDevice(module.requirements);
  const kernel = await module.create(device);

  const [values, buffers] = [{}, {}];
  for (const [name, { shape }] of Object.entries(module.parameters)) {
    values[name] = new Float32Array(shape.reduce((a, b) => a * b)).map(() => Math.random() * 2 - 1);
    buffers[name] = upload(device, values[name]);
  }
  kernel.run(buffers);

  const result = await download(device, buffers[output]);
  const places = Array.from({ length: SAMPLES }, () => Math.floor(Math.random() * values[output].length));
  const expected = places.map((at) => element(values, at));
  const error = Math.max(...places.map((at, n) => Math.abs(result[at] - expected[n]))) / Math.max(...expected.map(Math.abs));
  const milliseconds = await millisecondsOf(device, () => kernel.run(buffers));
  device.destroy();

  const row = document.querySelector("tbody").insertRow();
  for (const text of [
    title,
    `float32, ${module.parameters[output].shape.join(" × ")}`,
    `${error < TOLERANCE ? "agrees" : "WRONG"} (error ${error.toExponential(1)})`,
    `${milliseconds.toFixed(2)} ms`,
    `${(operations / milliseconds / 1e6).toFixed(2)} GFLOP/s`,
  ])
    row.insertCell().textContent = text;
  return `${adapter.info.vendor} ${adapter.info.architecture}`;
}

const status = document.querySelector("#status");
try {
  await show(describeMatmul());
  status.textContent = `Done, on ${await show(describeAttention())}.`;
} catch (failure) {
  status.textContent = `Failed: ${failure.message}`;
}
