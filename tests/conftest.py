import os

import chex

# Before JAX starts. Tests use one device unless they pass more.
os.environ.setdefault("JAX_PLATFORMS", "cpu")
chex.set_n_cpu_devices(8)
