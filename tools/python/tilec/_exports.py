"""The names that `tilec` imports when they are first used: each with its module and its attribute there."""

EXPORTS: dict[str, tuple[str, str]] = {
    "DataType": ("tilec._dtypes", "dtype"),
    "Fragment": ("tilec.layout", "Fragment"),
    "Layout": ("tilec.layout", "Layout"),
    "NotSupported": ("tilec._unsupported", "NotSupported"),
    "PassConfigKey": ("tilec.transform", "PassConfigKey"),
    "Profiler": ("tilec.profiler", "Profiler"),
    "TensorSupplyType": ("tilec.utils.tensor", "TensorSupplyType"),
    "autotune": ("tilec.autotuner", "autotune"),
    "cdiv": ("tilec.math", "cdiv"),
    "next_power_of_2": ("tilec.math", "next_power_of_2"),
    "set_log_level": ("tilec.env", "set_log_level"),
}
EXPORTS |= {
    name: (f"tilec.{name}", "")
    for name in "autotuner env language layout math profiler testing transform tvm utils".split()
}
