const MOST_WORKGROUPS = 65535n;
const MOST_TENSOR_BYTES = 2n ** 31n - 16n;

const min = (a, b) => (a < b || b !== b ? a : b);
const max = (a, b) => (a > b || b !== b ? a : b);
const truncDiv = (a, b) => (b ? a / b : 0n);
const truncMod = (a, b) => (b ? a % b : 0n);
const floorDiv = (a, b) => truncDiv(a, b) - BigInt(truncMod(a, b) !== 0n && a < 0n !== b < 0n);
const floorMod = (a, b) => (b ? a - floorDiv(a, b) * b : 0n);
const saturated = (x, low, high) => (x !== x ? 0n : x <= low ? low : x >= high ? high : BigInt(Math.trunc(x)));
const word = (bits) => Number(BigInt.asUintN(32, bits));
const floatBits = (x) => BigInt(new Uint32Array(new Float32Array([x]).buffer)[0]);

function scalar(given, name, type) {
  if (typeof given[name] !== type) throw new TypeError(`'${name}' must be a ${type}`);
  return given[name];
}

function integer(given, name, low, high) {
  const value = Number.isSafeInteger(given[name]) ? BigInt(given[name]) : given[name];
  if (typeof value !== "bigint") throw new TypeError(`'${name}' must be an integer`);
  if (value < low || value > high) throw new RangeError(`'${name}' must be from ${low} to ${high}, not ${value}`);
  return value;
}

/** A shader reads whole vectors, so a buffer is padded to a multiple of 16 bytes. */
function paddedBytes(name, elementBytes, shape, strides) {
  if ([...shape, ...strides].some((size) => size < 0n)) throw new RangeError(`'${name}' has a negative size`);
  const last = shape.reduce((sum, size, axis) => sum + (size - 1n) * strides[axis], 0n);
  const bytes = shape.includes(0n) ? 16n : (((last + 1n) * elementBytes + 15n) / 16n) * 16n;
  if (bytes > MOST_TENSOR_BYTES) throw new RangeError(`'${name}' has ${bytes} bytes, and WebGPU takes less than 2 GiB`);
  return Number(bytes);
}

function tensor(given, name, ...layout) {
  const [buffer, size] = [given[name], paddedBytes(name, ...layout)];
  if (!(buffer instanceof GPUBuffer && buffer.usage & GPUBufferUsage.STORAGE))
    throw new TypeError(`'${name}' must be a GPUBuffer with the usage STORAGE`);
  if (buffer.size < size) throw new RangeError(`'${name}' needs a buffer of ${size} bytes, not ${buffer.size}`);
  return { name, buffer, size };
}

function workspace(device, name, ...layout) {
  const size = paddedBytes(name, ...layout);
  return { name, buffer: device.createBuffer({ size, usage: GPUBufferUsage.STORAGE }), size };
}

function checkDevice(device) {
  for (const feature of requirements.requiredFeatures) {
    if (!device.features.has(feature)) throw new Error(`the kernel needs a device with the feature ${feature}`);
  }
  for (const [limit, needed] of Object.entries(requirements.requiredLimits)) {
    if (device.limits[limit] < needed) throw new Error(`the kernel needs a device with a ${limit} of ${needed}`);
  }
  if (narrowestSubgroup > 1 && !(device.adapterInfo.subgroupMinSize >= narrowestSubgroup))
    throw new Error(`the kernel needs a device whose subgroups have at least ${narrowestSubgroup} invocations`);
}

function checkTensors(device, tensors, written) {
  tensors.forEach(({ name, buffer, size }, n) => {
    const other = tensors.find((each) => each.buffer === buffer && each !== tensors[n]);
    if (written[n] && other) throw new Error(`the kernel writes '${name}', whose buffer is also '${other.name}'`);
    if (size > device.limits.maxStorageBufferBindingSize)
      throw new RangeError(`'${name}' needs a device with a maxStorageBufferBindingSize of ${size}`);
  });
}

function describePipelines(device, { wgsl, kernels }) {
  const module = device.createShaderModule({ code: wgsl });
  return kernels.map(({ entryPoint, written }) => {
    const types = ["uniform", ...written.map((isWritten) => (isWritten ? "storage" : "read-only-storage"))];
    const entries = types.map((type, binding) => ({ binding, visibility: GPUShaderStage.COMPUTE, buffer: { type } }));
    const layout = device.createPipelineLayout({ bindGroupLayouts: [device.createBindGroupLayout({ entries })] });
    return { layout, compute: { module, entryPoint } };
  });
}

/** The first block and the extent of each dispatch that a grid takes. */
function* pieces([extent, ...rest]) {
  if (extent === undefined) return yield { first: [], counts: [] };
  for (let at = 0n; at < extent; at += MOST_WORKGROUPS) {
    for (const { first, counts } of pieces(rest))
      yield { first: [Number(at), ...first], counts: [Number(min(extent - at, MOST_WORKGROUPS)), ...counts] };
  }
}

function dispatch(device, pass, pipeline, { grid, tensors, words }) {
  pass.setPipeline(pipeline);
  for (const { first, counts } of pieces(grid)) {
    const size = Math.ceil((first.length + words.length) / 4) * 16;
    const buffer = device.createBuffer({ size, usage: GPUBufferUsage.UNIFORM, mappedAtCreation: true });
    new Uint32Array(buffer.getMappedRange()).set([...first, ...words]);
    buffer.unmap();
    const entries = [{ buffer, size }, ...tensors].map((resource, binding) => ({ binding, resource }));
    pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    pass.dispatchWorkgroups(...counts);
  }
}

export async function create(device) {
  checkDevice(device);
  // The version for unusual sizes is compiled when a call first needs it.
  const pipelines = [await Promise.all(describePipelines(device, versions[0]).map((each) => device.createComputePipelineAsync(each)))];

  function encode(encoder, given) {
    for (const [n, version] of versions.entries()) {
      const calls = version.plan(device, given);
      if (!calls) continue;
      for (const call of calls) checkTensors(device, call.tensors, version.kernels[call.kernel].written);
      pipelines[n] ??= describePipelines(device, version).map((each) => device.createComputePipeline(each));
      const pass = encoder.beginComputePass();
      for (const call of calls) dispatch(device, pass, pipelines[n][call.kernel], call);
      return pass.end();
    }
    throw new RangeError("the arguments break an assumption");
  }

  function run(given) {
    const encoder = device.createCommandEncoder();
    encode(encoder, given);
    device.queue.submit([encoder.finish()]);
  }

  return { encode, run };
}
