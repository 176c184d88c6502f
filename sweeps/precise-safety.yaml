# Whether `precise` is a safe choice: against `paper` on other systems, with few samples, and with noise.
budget: [paper, precise]
noise: [0, 0.01]
seed: 0..2
train: 250
rollout_orbits: 0
grids:
  - {system: [double-well, saddle], model: [QPx3, WPWQW], train: [250, 1000]}
  - {system: [henon-heiles, double-pendulum, fput:4], model: QPx4}
  - {system: double-pendulum, model: Zx8, task: stepped}
  - {system: saturable:10, model: TLx2}
  - {system: pendulum, model: "conj:QPQP:T", time: 2, q_box: 1.5, p_box: 1}
  - {system: damped-pendulum, model: [hnn:damped, node], orbits: 25, points: 10}
