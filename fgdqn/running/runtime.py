"""Sets JAX up for many small programs, one on each core."""

import os
from functools import cache
from typing import Any

import jax
from platformdirs import user_cache_dir

XLA_FLAGS = (
    "--xla_cpu_prefer_vector_width=512",
    # A loop whose body touches fewer bytes than this becomes one kernel: a linear learner's step is then 10x cheaper.
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=65536",
)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def devices() -> list[Any]:
    """Starts JAX. The user's own settings win, and a JAX that is already running stays as it is."""
    os.environ.setdefault("PJRT_NPROC", "1")  # XLA's thread pool only slows programs this small
    os.environ["XLA_FLAGS"] = " ".join([*XLA_FLAGS, os.environ.get("XLA_FLAGS", "")]).strip()
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # each seed computes on its own thread
    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", user_cache_dir("fgdqn"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    return jax.local_devices()
