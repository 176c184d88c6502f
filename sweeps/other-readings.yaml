# Cells that are over three times off their published value: with more seeds, and with other readings of the paper.
seed: 0..9
grids:
  - {system: pendulum, model: [QP, QPQ, QPx2, PQ, PQP, PQx2, Zx2, Zx3, Wx3]}
  - {system: double-well, model: [WPWQW, PQWPQ, Wx5]}
  - {system: [polar-square, polar-annulus], model: [CPQDP, Zx5, PQPQP, PQSPQ]}
  - {system: [pendulum, saddle], task: stepped, model: [g-sympnet:12:43, g-sympnet:20:26], seed: 0..2}
  - {system: nls:6, model: la-sympnet:20:4, seed: 0..2}
