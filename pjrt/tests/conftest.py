"""The tests run on the installed package, with the plugin as JAX's default back end."""

import os

os.environ["JAX_PLATFORMS"] = "thunkrt"
