"""The tests run on the installed package, with the plugin as JAX's default back end, on four devices."""

import jax

jax.config.update("jax_platforms", "thunkrt")
jax.config.update("jax_num_cpu_devices", 4)
