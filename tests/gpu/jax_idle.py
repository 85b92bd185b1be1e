"""A JAX job that makes its up-front reservation of GPU memory, and then does nothing."""

import os
import time

# JAX's default, which shared machines often turn off. It is read when the GPU is first used.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "true"

if __name__ == "__main__":
    import jax

    jax.numpy.ones(8).block_until_ready()
    time.sleep(12)
