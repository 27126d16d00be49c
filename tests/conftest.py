import atexit
import os
import shutil
import tempfile

import chex
import jax
import pytest

# Before JAX starts. The default is then 8 devices; tests that pass `devices` use fewer.
jax.config.update("jax_platforms", "cpu")
chex.set_n_cpu_devices(8)

# For the workers and subprocesses. The cores are busy with other tests, so that more threads only
# spin; and on such small data, optimising the compiled code takes longer than running it.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")

# Tests keep out of the user's cache, and share what they compile with workers and subprocesses.
if "TREV_TEST_CACHE" not in os.environ:
    os.environ["TREV_TEST_CACHE"] = tempfile.mkdtemp(prefix="trev_jax_tests_")
    atexit.register(shutil.rmtree, os.environ["TREV_TEST_CACHE"], ignore_errors=True)
os.environ["TREV_CACHE_DIR"] = os.environ["TREV_TEST_CACHE"]
os.environ["JAX_COMPILATION_CACHE_DIR"] = os.environ["TREV_TEST_CACHE"]
jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
