"""Random numbers, stated roundings and fast functions."""

import numpy as np
import tilelang
import tilelang.language as T


@T.prim_func
def block_function(Counters: T.Tensor((3, 4), T.uint32), Keys: T.Tensor((3,), T.uint64), Out: T.Tensor((3, 4), T.uint32)):
    with T.Kernel(3, threads=1) as bx:
        words = T.alloc_local((4,), T.uint32)
        T.copy(Counters[bx, :], words)
        T.philox4x32(words, Keys[bx])
        T.copy(words, Out[bx, :])


@T.prim_func
def streams(Words: T.Tensor((4, 8, 7), T.uint32), Uniform: T.Tensor((4, 8), T.float32), Normal: T.Tensor((4, 8, 2), T.float32)):
    with T.Kernel(4, threads=8) as bx:
        tx = T.get_thread_binding()
        T.rng_init(0x123456789, off=6)
        for n in T.serial(7):
            Words[bx, tx, n] = T.rng_rand()
        Uniform[bx, tx] = T.rng_rand_float()
        for n in T.serial(2):
            Normal[bx, tx, n] = T.rng_rand_float(dist="normal")


def other_streams(generator, seed):
    @T.prim_func
    def main(Words: T.Tensor((2, 2), T.uint32), Reals: T.Tensor((2, 4), T.float64)):
        with T.Kernel(1, threads=2):
            tx = T.get_thread_binding()
            T.rng_init(seed, 5 * tx, 1003 * tx, generator)
            for n in T.serial(2):
                Words[tx, n] = T.rng_rand()
            Reals[tx, 0] = T.rng_rand_float()
            Reals[tx, 1] = T.rng_rand_float(bit=64)
            for n in T.serial(2, 4):
                Reals[tx, n] = T.rng_rand_float(dist="normal")

    return main


# What cuRAND of CUDA 13.0 gives for those calls.
CURAND = {
    ("curandStateXORWOW_t", 0x123456789): [
        [622695659, 2397109332, 0.427447557, 0.98509527483761739, -1.40566683, -1.4476428],
        [476761723, 2195990825, 0.513041139, 0.17376751848225941, 1.17591906, 1.10887849],
    ],
    ("curandStateMRG32k3a_t", 0): [
        [545508615, 1368065476, 0.309186012, 0.82584686311939604, -0.361584932, -1.69786596],
        [1859652406, 3477441123, 0.295799434, 0.24369795921558365, -0.539380193, 0.399083495],
    ],
    ("curandStateMRG32k3a_t", 0x123456789): [
        [3644883298, 202073049, 0.788066924, 0.54271755796577081, 2.27160263, -1.39071834],
        [1893171171, 1125970837, 0.460273802, 0.88504302524355993, -0.931407392, -0.211024374],
    ],
}


def rounded(mode):
    @T.prim_func
    def main(X: T.Tensor((64,), T.float32), Y: T.Tensor((64,), T.float32), Out: T.Tensor((7, 64), T.float32)):
        with T.Kernel(1, threads=64):
            for i in T.Parallel(64):
                Out[0, i] = T.ieee_add(X[i], Y[i], mode)
                Out[1, i] = T.ieee_sub(X[i], Y[i], mode)
                Out[2, i] = T.ieee_mul(X[i], Y[i], mode)
                Out[3, i] = T.ieee_fdiv(X[i], Y[i], mode)
                Out[4, i] = T.ieee_frcp(X[i], mode)
                Out[5, i] = T.ieee_fmaf(X[i], Y[i], X[i], mode)
                Out[6, i] = T.ieee_fsqrt(Y[i], mode)

    return main


@T.prim_func
def fast(X: T.Tensor((64,), T.float32), Out: T.Tensor((8, 64), T.float32)):
    with T.Kernel(1, threads=64):
        for i in T.Parallel(64):
            Out[0, i] = T.__exp(X[i])
            Out[1, i] = T.__exp10(X[i])
            Out[2, i] = T.__log(X[i])
            Out[3, i] = T.__log2(X[i])
            Out[4, i] = T.__log10(X[i])
            Out[5, i] = T.__sin(X[i])
            Out[6, i] = T.__cos(X[i])
            Out[7, i] = T.__tan(X[i])


# The known answers for Philox4x32-10 that D. E. Shaw Research publishes with Random123: counter, key and output.
PUBLISHED = [
    ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([0xFFFFFFFF] * 4, [0xFFFFFFFF] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    ([0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344], [0xA4093822, 0x299F31D0], [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]),
]


def philox(counter, key):
    for step in range(10):
        (high0, low0), (high1, low1) = divmod(counter[0] * 0xD2511F53, 2**32), divmod(counter[2] * 0xCD9E8D57, 2**32)
        k0, k1 = (key[0] + step * 0x9E3779B9) % 2**32, (key[1] + step * 0xBB67AE85) % 2**32
        counter = [high1 ^ counter[1] ^ k0, low1, high0 ^ counter[3] ^ k1, low0]
    return counter


def round_to_float32(exact, mode):
    nearest = exact.astype(np.float32)
    below = np.where(nearest > exact, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    above = np.where(nearest < exact, np.nextafter(nearest, np.float32(np.inf)), nearest)
    return {"rn": nearest, "rd": below, "ru": above, "rz": np.where(exact < 0, above, below)}[mode]


def cases(rng):
    counters, keys, outputs = (np.array(column, np.uint32) for column in zip(*PUBLISHED))
    yield {"kernel": "block_function", "inputs": {"Counters": counters, "Keys": keys.view(np.uint64).ravel()}, "expect": {"Out": outputs}}

    words = np.array([[philox([n // 4, 0, thread, 0], [0x23456789, 1])[n % 4] for n in range(6, 16)] for thread in range(32)]).reshape(4, 8, 10)
    unit = (words + 0.5) / 2**32
    radius, angle = np.sqrt(-2 * np.log(unit[..., 8])), 2 * np.pi * unit[..., 9]
    expect = {"Words": words[..., :7].astype(np.uint32), "Uniform": unit[..., 7], "Normal": np.stack([radius * np.sin(angle), radius * np.cos(angle)], -1)}
    yield {"kernel": "streams", "expect": expect, "atol": 1e-5}

    for (generator, seed), rows in CURAND.items():
        expect = {"Words": np.array(rows)[:, :2].astype(np.uint32), "Reals": np.array(rows)[:, 2:]}
        yield {"kernel": "other_streams", "defines": {"generator": generator, "seed": seed}, "expect": expect, "rtol": 0, "atol": 1e-5, "targets": ["cpu", "cuda", "rocm"]}

    x, y = rng.uniform(-4, 4, 64).astype(np.float32), rng.uniform(1, 9, 64).astype(np.float32)
    a, b = x.astype(np.float64), y.astype(np.float64)
    exact = np.stack([a + b, a - b, a * b, a / b, 1 / a, a * b + a, np.sqrt(b)])
    for mode in ("rn", "rz", "ru", "rd"):
        yield {"kernel": "rounded", "defines": {"mode": mode}, "inputs": {"X": x, "Y": y}, "expect": {"Out": round_to_float32(exact, mode)}, "rtol": 0, "atol": 0, "targets": ["cuda"]}

    x = rng.uniform(0.1, 1.2, 64).astype(np.float32)
    functions = [np.exp, lambda v: 10**v, np.log, np.log2, np.log10, np.sin, np.cos, np.tan]
    yield {"kernel": "fast", "inputs": {"X": x}, "expect": {"Out": np.stack([function(x) for function in functions])}}
