"""Complete models as functions of (layers' parameters, states, steps)."""

import jax
import jax.numpy as jnp
import numpy as np

from .layers import BASELINES, FACTORS, LAYERS, apply_dense, rotate_pairs

MIN_EIGENVALUE, OUTPUT_SCALE = 0.05, 0.1  # of a coupling's matrix and network
SPLITTING_COEFFICIENTS = {  # Blanes and Moan (2002), without the two central ones
    2: [],
    4: [0.0792036964311957, 0.209515106613362, 0.353172906049774, -0.143851773179818, -0.0420650803577195],
    6: [
        *(0.0502627644003922, 0.148816447901042, 0.413514300428344, -0.132385865767784, 0.0450798897943977),
        *(0.067307604692185, -0.188054853819569, 0.432666402578175, 0.541960678450780),
    ],
}


def create_chain(layers):
    def apply_model(params, x, h):
        q, p = jnp.split(x, 2, axis=1)
        for k, (layer, w) in enumerate(zip(layers, params, strict=True)):
            q, p = layer(w, q, p, h[:, None], k)
        return jnp.hstack([q, p])

    return apply_model


def compute_pass_weights(order):
    weights = []
    for coefficient in SPLITTING_COEFFICIENTS[order]:
        weights.append(coefficient - (weights[-1] if weights else 0))
    weights.append(0.5 - sum(weights))
    return weights + weights[::-1]


def create_splitting(codes, order, substep_count):
    """Adjacent equal flows merge, as in symsweep. The passes are scanned in pairs."""
    flows = [(k, flow) for k, code in enumerate(codes) for flow in FACTORS.get(code, [LAYERS[code]])]
    if order == 1:
        sequence, first_weight = flows, 0
        weight_rows = np.full((substep_count, len(flows)), 1 / substep_count)
    elif len(flows) == 1:
        sequence, first_weight, weight_rows = flows, 0, np.ones((1, 1))
    else:
        weights = np.append(np.tile(compute_pass_weights(order), substep_count), 0) / substep_count
        sequence, first_weight, inner_count = flows[1:] + flows[-2::-1], weights[0], len(flows) - 2
        weight_rows = np.array(
            [
                [
                    *[forward] * inner_count,
                    forward + backward,
                    *[backward] * inner_count,
                    backward + following,
                ]
                for forward, backward, following in zip(
                    weights[:-1:2], weights[1::2], weights[2::2], strict=True
                )
            ]
        )

    def apply_model(params, x, h):
        def apply_flows(state, flows, weights):
            for (k, flow), weight in zip(flows, weights, strict=True):
                state = flow(params[k], *state, weight * h[:, None], k)
            return state

        state = tuple(jnp.split(x, 2, axis=1))
        if first_weight:
            state = apply_flows(state, flows[:1], [first_weight])
        state, _ = jax.lax.scan(
            lambda state, row: (apply_flows(state, sequence, row), None), state, weight_rows
        )
        return jnp.hstack(state)

    return apply_model


def create_conjugated_flow(psi, core):
    def apply_model(params, x, t):
        one = jnp.ones((len(x), 1))
        q, p = jnp.split(create_chain(psi)(params[:-1], x, one[:, 0]), 2, axis=1)
        q, p = core(params[-1], q, p, t[:, None], len(psi))
        for k in reversed(range(len(psi))):
            q, p = psi[k](params[k], q, p, -one, k)
        return jnp.hstack([q, p])

    return apply_model


def create_strang(stage_count):
    """On the cubic lattice."""

    def apply_model(params, x, h):
        q, p = jnp.split(x, 2, axis=1)
        identity = np.eye(q.shape[1])
        rates, modes = np.linalg.eigh(2 * identity - np.roll(identity, 1, 0) - np.roll(identity, -1, 0))
        step = h[:, None] / stage_count
        for k in range(stage_count + 1):
            q, p = rotate_pairs(q @ modes, p @ modes, step * rates * (1 if k % stage_count else 0.5))
            q, p = q @ modes.T, p @ modes.T
            if k < stage_count:
                q, p = rotate_pairs(q, p, step * (q**2 + p**2))
        return jnp.hstack([q, p])

    return apply_model


def compute_structure_matrix(kind, w, dimension):
    j = np.kron([[0, 1], [-1, 0]], np.eye(dimension // 2)) if kind in ("canonical", "damped") else 0
    if kind == "skew":
        return w["G_A"] - w["G_A"].T
    return j if kind == "canonical" else j - w["G_L"] @ w["G_L"].T


def compute_latent_coordinates(w, x):
    def apply_coupling(prefix, a, b):
        outputs = OUTPUT_SCALE * apply_dense(w, a, prefix)
        root = np.sqrt(1 - MIN_EIGENVALUE) * jnp.eye(b.size) + outputs[: b.size**2].reshape(b.size, b.size)
        return root @ (root.T @ b) + MIN_EIGENVALUE * b + outputs[b.size**2 :]

    q, p = jnp.split(x, [x.size // 2])
    p = apply_coupling("B_", q, p)
    q = apply_coupling("C_", p, q)
    lower = jnp.tril(w["A"], -1) + jnp.eye(x.size)
    upper = jnp.triu(w["A"], 1) + jnp.diag(jnp.exp(jnp.diag(w["A"])))
    return lower @ upper @ jnp.concatenate([q, p])


def create_energy_model(family, kind):
    def compute_field(w, x):
        if family == "node":
            return apply_dense(w, x)
        g, gradient = compute_structure_matrix(kind, w, x.size), jax.grad(lambda x: apply_dense(w, x)[0])(x)
        if family == "hnn":
            return g @ gradient
        jacobian = jax.jacfwd(compute_latent_coordinates, 1)(w, x)
        return jnp.linalg.solve(jacobian, g @ jnp.linalg.solve(jacobian.T, gradient))

    def apply_model(params, x, h):
        centre, scale, other_units = np.split(params[1]["units"], [x.shape[1], 2 * x.shape[1]])
        return jax.vmap(compute_field, (None, 0))(params[0], (x - centre) / scale) * (scale / other_units[0])

    return apply_model


def apply_linear(params, x, h):
    """For the tasks map and stepped."""
    terms = zip(params[0]["A"], params[0]["b"], strict=True)
    return x + sum(h[:, None] ** (k + 1) * (x @ a.T + b) for k, (a, b) in enumerate(terms))


def apply_mlp(params, x, h):
    inputs = jnp.hstack([x, h[:, None]])[:, : params[0]["W0"].shape[1]]  # A map has no input for h.
    return x + h[:, None] * apply_dense(params[0], inputs)


def expand_layer_string(string):
    codes, _, repeat_count = string.partition("x")
    return codes * int(repeat_count or 1)


def create_model(name):
    """Return the model whose canonical name is `name`."""
    family, *parts = name.split(":")
    if family in BASELINES:
        return create_chain([BASELINES[family]] * int(parts[0]))
    if family == "conj":
        return create_conjugated_flow(
            [LAYERS[code] for code in parts[0]], LAYERS[parts[1] if parts[1] in "TS" else "W"]
        )
    if family in ("linear", "mlp"):
        return apply_linear if family == "linear" else apply_mlp
    if family == "strang":
        return create_strang(int(parts[0]))
    if family in ("hnn", "latent", "node"):
        return create_energy_model(family, parts[0] if parts else "canonical")
    if family == "split":
        return create_splitting(expand_layer_string(parts[0]), int(parts[1]), int(parts[2]))
    return create_chain([LAYERS[code] for code in expand_layer_string(name)])
