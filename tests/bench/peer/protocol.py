"""The paper's complete training protocol in JAX."""

import time

import jax
import optax

from .runs import time_run

TEST_INTERVAL = 50  # steps between checks of the test error


def create_lbfgs(problem, params):
    optimiser = optax.lbfgs(memory_size=50)

    def run_steps(carry, data, steps):
        def compute_loss(params):
            return problem.compute_mse(params, *data)

        def take_step(carry, _):
            params, state = carry
            value, gradient = optax.value_and_grad_from_state(compute_loss)(params, state=state)
            update, state = optimiser.update(
                gradient, state, params, value=value, grad=gradient, value_fn=compute_loss
            )
            return (optax.apply_updates(params, update), state), None

        return jax.lax.scan(take_step, carry, length=steps)[0]

    return (params, optimiser.init(params)), jax.jit(run_steps, static_argnums=2)


def train_in_jax(keys, target=0):
    """Train from a run's data and initial parameters until `target`. Return the seconds and the test MSE."""
    problem = time_run(f"{keys} adam=0 lbfgs=0")[1]
    data, test_mse, seconds, carry = jax.device_put(problem.train), jax.jit(problem.compute_mse), 0.0, None
    for steps in (5000, 500):
        carry, run_steps = create_lbfgs(problem, carry[0]) if carry else problem.create_adam(steps)
        carry = jax.tree.map(
            lambda a: jax.numpy.asarray(a, a.dtype), carry
        )  # no weak types, so one compilation
        compiled = run_steps.lower(carry, data, TEST_INTERVAL).compile()
        for _ in range(steps // TEST_INTERVAL):
            start = time.perf_counter()
            carry = jax.block_until_ready(compiled(carry, data))
            seconds += time.perf_counter() - start
            if (error := float(test_mse(carry[0], *problem.test))) <= target:
                return seconds, error
    return seconds, error
