# The lowest errors, each by a model that assumes what is true of its system. docs/choosing.md has the results.
budget: precise
seed: 0..2
grids:
  # Splittings of lattice layers.
  - {system: nls:6, model: split:KN:6:4, train: 200}
  - {system: fput:4, model: split:BN:6:2, train: 200}
  - {system: toda:10, model: split:BN:6:4, train: 200}
  - {system: saturable:10, model: split:UN:6:4, train: 200}
  # Formulas.
  - {system: henon-heiles, model: formula:4, train: 200, noise: [0, 1e-3]}
  - {system: charged-particle, model: formula:6, train: 200}
  - {system: nls:6, model: formula:4:lattice, train: 200}
  # Models that assume only a Hamiltonian flow.
  - {system: charged-particle, model: split:FGx2:1:4}
  - {system: [charged-particle, double-pendulum], model: Rx96, broyden: 12000}
  - {system: henon-heiles, model: p-sympnet:24:3}
  # Wrong assumptions.
  - {system: saturable:10, model: split:KN:6:4, train: 200}
  - {system: tao-chain:6, model: split:UN:6:1, train: 200}
  - {system: double-pendulum, model: formula:4:trig, train: 200}
  - {system: charged-particle, model: Rx24, symmetry: [none, reversible]}
