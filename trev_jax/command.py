"""What the commands share: config flags, a compilation cache, and errors without a traceback."""

import argparse
import contextlib
import os
import sys
from collections.abc import Iterator, Sequence

import jax
from ml_collections import ConfigDict

from trev_jax.config import keys, loading
from trev_jax.io import storage


def parse(
    parser: argparse.ArgumentParser, argv: Sequence[str] | None
) -> tuple[argparse.Namespace, ConfigDict]:
    """Parses `parser`'s own flags, `--config`, and any `--config.KEY=VALUE`, in any order."""
    parser.allow_abbrev = False
    parser.add_argument(
        "--config",
        required=True,
        metavar="FILE[:VARIANT]",
        help="such as configs/mnist.py:quick. Change any key with --config.KEY=VALUE",
    )
    arguments, rest = parser.parse_known_args(argv)
    config = loading.load_config(arguments.config)
    for flag in rest:
        key, equals, value = flag.removeprefix("--config.").partition("=")
        if not flag.startswith("--config."):
            raise ValueError(f"Unexpected argument {flag!r}. Set a key as --config.KEY=VALUE.")
        if not equals and not isinstance(keys.flatten(config).get(key, False), bool):
            raise ValueError(f"{flag} needs a value, as {flag}=VALUE.")
        keys.override(config, key, value if equals else True)
    rate_given = any(flag.startswith("--config.noise.rate=") for flag in rest)
    if rate_given and config.noise.rate and config.noise.kind in ("none", "matrix"):
        raise ValueError(f"noise.rate has no effect while noise.kind is {config.noise.kind}.")
    return arguments, config


def cache_compilations() -> None:
    """Keeps compiled code on disk, so that a second run of the same shapes does not compile."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(storage.cache_dir() / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@contextlib.contextmanager
def short_errors() -> Iterator[None]:
    """Ends the process with a message for bad input. `TREV_DEBUG=1` keeps the traceback."""
    try:
        yield
    except (ValueError, OSError) as error:
        if os.environ.get("TREV_DEBUG"):
            raise
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        print("\nStopped. Run the same command to resume.", file=sys.stderr)
        raise SystemExit(130) from None
