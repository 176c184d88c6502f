"""The flow of a printed Hamiltonian, by the Gauss-Legendre collocation of the model formula."""

import math

import jax
import jax.numpy as jnp
import numpy as np

STAGE_COUNT, MAX_ITERATIONS, TOLERANCE, STEP_MARGIN = 8, 32, 2e-15, 1e-9


def compute_tableau():
    """Return (a, b). a[i, j] is the integral of the Lagrange polynomial j from 0 to node i."""
    roots, weights = np.polynomial.legendre.leggauss(STAGE_COUNT)
    antiderivatives = np.polynomial.legendre.legint(
        np.linalg.inv(np.polynomial.legendre.legvander(roots, STAGE_COUNT - 1)), lbnd=-1
    )
    return np.polynomial.legendre.legval(roots, antiderivatives).T / 2, weights / 2


def create_field(hamiltonian):
    """Return J grad H as a function of states [2n, ...]. `hamiltonian` must not be a lattice sum."""
    code = compile(hamiltonian.replace("^", "**"), "formula", "eval")
    functions = {name: getattr(jnp, name) for name in code.co_names if hasattr(jnp, name)}

    def compute_total_energy(q, p):
        coordinates = {
            f"{name}{i}": row for name, rows in (("q", q), ("p", p)) for i, row in enumerate(rows, 1)
        }
        return jnp.sum(eval(code, functions | coordinates))

    def compute_field(x):
        rows, n = list(x), len(x) // 2
        q_gradient, p_gradient = jax.grad(compute_total_energy, (0, 1))(rows[:n], rows[n:])
        return jnp.stack([*p_gradient, *(-row for row in q_gradient)])

    return compute_field


def create_formula(hamiltonian, max_time, max_step):
    """All samples take the substeps of `max_time`, and iterate until the last one converges."""
    compute_field, (a, b) = create_field(hamiltonian), compute_tableau()
    substep_count = math.ceil(max_time / max_step * (1 - STEP_MARGIN))

    def apply_model(params, x, h):
        step = h / substep_count

        def take_substep(_, start):
            def should_continue(carry):
                iteration, change, _, _ = carry
                return (iteration < MAX_ITERATIONS) & (change > TOLERANCE)

            def update_stages(carry):
                iteration, _, previous, derivatives = carry
                stages = start[:, None] + step * (a @ derivatives)
                change = jnp.max(jnp.abs(stages - previous).sum((0, 1)) / jnp.abs(stages).sum((0, 1)))
                return iteration + 1, change, stages, compute_field(stages)

            stages = jnp.repeat(start[:, None], STAGE_COUNT, axis=1)  # [2n, stages, samples]
            initial = (0, jnp.inf, stages, jnp.broadcast_to(compute_field(start)[:, None], stages.shape))
            return start + step * (b @ jax.lax.while_loop(should_continue, update_stages, initial)[-1])

        return jax.lax.fori_loop(0, substep_count, take_substep, x.T).T

    return apply_model
