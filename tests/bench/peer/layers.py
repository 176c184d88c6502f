"""The layers in JAX, written for clarity; every derivative is JAX's.

A layer's parameters are a dictionary, named as in the archive. q and p are [samples, n], h is [samples, 1],
and k is the layer's index in its model.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)


def apply_dense(w, x, prefix=""):
    """A tanh network; its output layer is linear."""
    k = 0
    while f"{prefix}W{k + 1}" in w:
        x = jnp.tanh(x @ w[f"{prefix}W{k}"].T + w[f"{prefix}b{k}"])
        k += 1
    return x @ w[f"{prefix}W{k}"].T + w.get(f"{prefix}b{k}", 0.0)


def compute_gradient(w, x):
    """The gradient of the layer's potential, row by row."""
    return jax.grad(lambda x: apply_dense(w, x).sum())(x)


def compute_sitewise_gradient(w, x):
    """The derivative of the layer's potential of one variable, at each entry of `x`."""
    return compute_gradient(w, x.reshape(-1, 1)).reshape(x.shape)


def symmetrise(a):
    return (a + jnp.swapaxes(a, -1, -2)) / 2


def rotate_pairs(q, p, angle):
    c, s = jnp.cos(angle), jnp.sin(angle)
    return c * q + s * p, c * p - s * q


def apply_shear_q(w, q, p, h, k):
    return q, p + h * compute_gradient(w, q)


def apply_shear_p(w, q, p, h, k):
    return q + h * compute_gradient(w, p), p


def apply_stretch(w, q, p, h, k):
    theta = h * compute_gradient(w, q * p)
    return q * jnp.exp(theta), p * jnp.exp(-theta)


def apply_twist(w, q, p, h, k):
    return rotate_pairs(q, p, h * compute_gradient(w, (q**2 + p**2) / 2))


def apply_twist_sitewise(w, q, p, h, k):
    return rotate_pairs(q, p, h * compute_sitewise_gradient(w, (q**2 + p**2) / 2))


def apply_twist_kerr(w, q, p, h, k):
    return rotate_pairs(q, p, h * (w["a"] + w["gamma"] * (q**2 + p**2)))


def apply_focus(w, q, p, h, k):
    q1, q2, p1, p2 = q[:, 0::2], q[:, 1::2], p[:, 0::2], p[:, 1::2]

    def interleave_columns(a, b):
        return jnp.stack([a, b], -1).reshape(q.shape)

    theta = h * compute_gradient(w, interleave_columns(q1 * p1 + q2 * p2, q1 * p2 - q2 * p1))
    scale, angle = jnp.exp(theta[:, 0::2]), -theta[:, 1::2]
    return interleave_columns(*rotate_pairs(q1 * scale, q2 * scale, angle)), interleave_columns(
        *rotate_pairs(p1 / scale, p2 / scale, angle)
    )


def compute_entire_functions(u):
    """C, S and R of the learned-type layer."""
    is_small = jnp.abs(u) < 1e-3
    safe_u = jnp.where(is_small, 1.0, u)
    r = jnp.sqrt(jnp.abs(safe_u))
    hyperbolic = jnp.where(safe_u < 0, r, 0.0)
    c = jnp.where(safe_u > 0, jnp.cos(r), jnp.cosh(hyperbolic))
    s = jnp.where(safe_u > 0, jnp.sin(r), jnp.sinh(hyperbolic)) / r
    return (
        jnp.where(is_small, 1 - u / 2 + u**2 / 24 - u**3 / 720, c),
        jnp.where(is_small, 1 - u / 6 + u**2 / 120 - u**3 / 5040, s),
        jnp.where(is_small, 1 / 2 - u / 24 + u**2 / 720 - u**3 / 40320, (1 - c) / safe_u),
    )


def apply_learned_type(w, q, p, h, k):
    (a, b, d), (cq, cp) = w["M"].T, w["c"].T
    theta = h * compute_gradient(w, (a * q**2 + d * p**2) / 2 + b * q * p + cq * q + cp * p)
    c, s, r = compute_entire_functions((a * d - b**2) * theta**2)
    s, r = theta * s, theta**2 * r
    return (
        c * q + s * (b * q + d * p + cp) + r * (b * cp - d * cq),
        c * p - s * (a * q + b * p + cq) + r * (b * cq - a * cp),
    )


def apply_learned_plane(w, q, p, h, k):
    if q.shape[1] == 1:
        a, b = w["A"], w["B"]
    else:
        s1, s2, s3 = symmetrise(w["S"])
        a, b = jnp.eye(len(s1)) + s1 @ s2, s1 + s3 + s1 @ s2 @ s3
        a, b = (a, b) if k % 2 == 0 else (b, a)
    g = h * compute_gradient(w, p @ a.T + q @ b.T)
    return q + g @ a, p - g @ b


def apply_moving_plane(w, q, p, h, k):
    order = np.asarray(w["order"])
    group_a, group_b = order[: len(order) // 2], order[len(order) // 2 :]
    a, qb, pb = q[:, group_a], q[:, group_b], p[:, group_b]

    def compute_plane(a):
        return symmetrise(apply_dense(w, a, "S_").reshape(-1, len(group_b), len(group_b)))

    def compute_inputs(a):
        return jnp.hstack([a, qb + jnp.einsum("sij,sj->si", compute_plane(a), pb)])

    phi = compute_gradient(w, compute_inputs(a))[:, len(group_a) :]
    potential_gradient = jax.grad(lambda a: apply_dense(w, compute_inputs(a)).sum())(a)
    plane_gradient = jax.grad(lambda a: jnp.einsum("si,sij,sj->", phi, compute_plane(a), phi))(a)
    q = q.at[:, group_b].add(h * jnp.einsum("sij,sj->si", compute_plane(a), phi))
    return q, p.at[:, group_b].add(-h * phi).at[:, group_a].add(
        h**2 / 2 * plane_gradient - h * potential_gradient
    )


def apply_lift_q(w, q, p, h, k):
    jacobian = jnp.eye(q.shape[1]) + h[..., None] * jax.vmap(jax.jacfwd(lambda v: apply_dense(w, v, "B_")))(q)
    return q + h * apply_dense(w, q, "B_"), jnp.linalg.solve(jnp.swapaxes(jacobian, 1, 2), p[..., None])[
        ..., 0
    ]


def apply_lift_p(w, q, p, h, k):
    return apply_lift_q(w, p, q, h, k)[::-1]


def apply_fiber_q(w, q, p, h, k):
    return apply_lift_q(w, q, p + h * compute_gradient(w, q), h, k)


def apply_fiber_p(w, q, p, h, k):
    return apply_lift_p(w, q - h * compute_gradient(w, p), p, h, k)


def apply_linear_factor(w, q, p, h, k, index, weight=1):
    s = weight * symmetrise(w["S"][index])
    return (q, p + h * q @ s) if index % 2 == 0 else (q + h * p @ s, p)


def apply_translation(w, q, p, h, k):
    return q + h * w["shift"][0], p + h * w["shift"][1]


def apply_linear(w, q, p, h, k, weight=1):
    for index in range(len(w["S"])):
        q, p = apply_linear_factor(w, q, p, h, k, index, weight)
    return apply_translation(w, q, p, h, k)


def multiply_circulant(c, x):
    """Distances above half the ring repeat shorter ones, and are left out."""
    distances = range(1, min(len(c), x.shape[1] // 2 + 1))
    return c[0] * x + sum(c[d] * (jnp.roll(x, d, 1) + jnp.roll(x, -d, 1)) for d in distances)


def apply_neighbour_q(w, q, p, h, k):
    return q, p + h * multiply_circulant(w["a"], q)


def apply_neighbour_p(w, q, p, h, k):
    return q + h * multiply_circulant(w["b"], p), p


def apply_neighbour(w, q, p, h, k):
    return apply_neighbour_p(w, *apply_neighbour_q(w, q, p, h, k), h, k)


def apply_bond(w, q, p, h, k):
    forces = compute_sitewise_gradient(w, jnp.roll(q, -1, 1) - q)
    return q, p + h * (jnp.roll(forces, 1, 1) - forces)


def apply_on_site(w, q, p, h, k):
    return q, p + h * compute_sitewise_gradient(w, q)


def apply_ridge(w, q, p, h, k):
    """The profile is a sum of tanh units, or without `k` a polynomial."""
    w_q, w_p = w["w"]
    u = (q @ w_q + p @ w_p)[:, None]
    if "k" in w:
        derivative = jnp.tanh(w["k"] * u + w["b"]) @ w["a"][:, None]
    else:
        derivative = sum(d * a * u ** (d - 1) for d, a in enumerate(w["a"], start=2))
    return q + h * derivative * w_p, p - h * derivative * w_q


LAYERS = {
    "Q": apply_shear_q,
    "P": apply_shear_p,
    "S": apply_stretch,
    "T": apply_twist,
    "U": apply_twist_sitewise,
    "K": apply_twist_kerr,
    "O": apply_focus,
    "W": apply_learned_type,
    "Z": apply_learned_plane,
    "M": apply_moving_plane,
    "C": apply_lift_q,
    "D": apply_lift_p,
    "F": apply_fiber_q,
    "G": apply_fiber_p,
    "L": apply_linear,
    "N": apply_neighbour,
    "B": apply_bond,
    "V": apply_on_site,
    "R": apply_ridge,
}
# The flows of the layers that have several; a splitting method also applies them in reverse order.
FACTORS = {
    "L": [*(partial(apply_linear_factor, index=index) for index in range(4)), apply_translation],
    "N": [apply_neighbour_q, apply_neighbour_p],
}


def apply_gradient_module(w, q, p, h, k):
    update = h * (w["a"] * jax.nn.sigmoid((p if k % 2 else q) @ w["K"] + w["b"])) @ w["K"].T
    return (q + update, p) if k % 2 else (q, p + update)


def apply_linear_activation_module(w, q, p, h, k):
    q, p = apply_linear(w, q, p, h, k, weight=2)
    if "a" not in w:
        return q, p
    update = h * w["a"] * jax.nn.sigmoid(p if k % 2 else q)
    return (q + update, p) if k % 2 else (q, p + update)


def apply_henon(w, q, p, h, k):
    for _ in range(4):
        q, p = p + w["eta"], h * compute_gradient(w, p) - q
    return q, p


BASELINES = {
    "g-sympnet": apply_gradient_module,
    "la-sympnet": apply_linear_activation_module,
    "henonnet": apply_henon,
    "tz": apply_learned_plane,
    "r-sympnet": apply_ridge,
    "p-sympnet": apply_ridge,
}
