"""Run a command as if on an older processor: `python -m morgan.publishing.imitate COMMAND...`.

Each numerical library picks its code by the processor's features, and each choice rounds differently.
"""

import os
import platform
import sys

import numpy as np

_ON_X86 = {
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX",
    "ONEDNN_MAX_CPU_ISA": "AVX",  # TensorFlow's products, outside XLA.
    "OPENBLAS_CORETYPE": "Sandybridge",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA",  # The C library's exp, log and sin.
}


def environment() -> dict[str, str]:
    """This process's environment, with the variables that turn the newer features off."""
    # NumPy refuses to turn off a feature that the processor lacks, and no longer finds one that is already off.
    found = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    features = [*os.environ.get("NPY_DISABLE_CPU_FEATURES", "").split(), *found]
    others = _ON_X86 if platform.machine().lower() in ("x86_64", "amd64") else {}
    return os.environ | others | {"NPY_DISABLE_CPU_FEATURES": " ".join(features)}


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    os.execvpe(sys.argv[1], sys.argv[1:], environment())
