# Figure 2: wider potentials at a fixed depth, beside deeper networks.
# The paper names neither the systems, the deeper networks nor a seed count.
system: [charged-particle, double-pendulum]
seed: 0..1
grids:
  - model: [QPx4, Zx8, FGx2]
    hidden: [20x10, 40x20, 80x40]
  - model: [QPx8, Zx16, FGx4]
