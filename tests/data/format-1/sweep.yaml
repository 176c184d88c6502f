adam: 3
lbfgs: 2
train: 8
test: 6
hidden: 3
rollout_orbits: 2
rollout_steps: 3
grids:
  - {system: pendulum, model: QP, lbfgs: 0, broyden: 2}
  - {system: "nls:3", model: TL}
  - hamiltonian: p^2/2 + k*q^2/2 + q^4/4
    name: duffing
    constants: {k: -1}
    invariants: {kinetic: p^2/2}
    model: W
    task: stepped
  - {system: damped-pendulum, model: "hnn:damped", orbits: 2, points: 4, horizon: 1, batch: 0}
  - {system: pendulum, model: "conj:QP:W"}
  - {data: recording.csv, model: QP}
