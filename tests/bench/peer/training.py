"""A stored run as a JAX training problem: jit, scan and float64, the fastest way that we know."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import optax

from .formula import create_formula
from .models import create_model


def decode_attribute(value):
    return value.decode() if isinstance(value, bytes) else str(value)


class Problem:
    def __init__(self, archive, run):
        self.attrs, flat = dict(run.attrs), run["parameters"][:]
        self.layout = json.loads(decode_attribute(run["parameters"].attrs["layout"]))
        trained, fixed = {}, {}
        for layer, name, shape, offset in self.layout:
            value = flat[offset : offset + int(np.prod(shape))].reshape(shape)
            trained.setdefault(layer, {})
            fixed.setdefault(layer, {})
            destination = trained if offset < self.attrs["parameter_count"] else fixed
            destination[layer][name] = value.astype(int) if name == "order" else value
        self.params, self.fixed = list(trained.values()), list(fixed.values())
        if "formula" in self.attrs:
            hamiltonian = decode_attribute(self.attrs["formula"])
            self.model = create_formula(hamiltonian, self.attrs["time"], fixed[0]["max_step"].item())
        else:
            self.model = create_model(decode_attribute(self.attrs["model"]))
        data = archive["datasets"][decode_attribute(self.attrs["dataset"])]
        self.train, self.test = (
            [data[f"{split}_{name}"][:] for name in "xty"] for split in ("train", "test")
        )
        if decode_attribute(self.attrs["task"]) == "map":
            # A constant, so that XLA can drop the products with it.
            self.train[1] = self.test[1] = None
        self.batch = max(0, int(self.attrs["batch"]))  # -1 where the key does not apply

    def compute_mse(self, params, x, h, y):
        all_params = [trained | fixed for trained, fixed in zip(params, self.fixed, strict=True)]
        return jnp.mean((self.model(all_params, x, jnp.ones(len(x)) if h is None else h) - y) ** 2)

    def create_adam(self, epochs):
        """Return the optimiser's initial state, and a function that advances it by a number of steps."""
        schedule = optax.exponential_decay(1e-2, epochs, 1e-2)
        optimiser = optax.chain(optax.clip_by_global_norm(10.0), optax.adam(schedule))

        def run_steps(carry, data, steps):
            def take_step(carry, rows):
                params, state = carry
                batch = jax.tree.map(lambda a: a[rows], data) if self.batch else data
                loss, gradient = jax.value_and_grad(self.compute_mse)(params, *batch)
                update, state = optimiser.update(gradient, state)
                return (optax.apply_updates(params, update), state), loss

            rows = np.random.default_rng(0).integers(len(data[0]), size=(steps, self.batch))
            return jax.lax.scan(take_step, carry, rows)[0]

        return (self.params, optimiser.init(self.params)), jax.jit(run_steps, static_argnums=2)
