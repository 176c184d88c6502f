# Whether the rankings of Table 3 and of Table 4's six-site column hold under a stronger optimiser.
budget: precise
seed: 0..2
grids:
  - system: [charged-particle, double-pendulum, coupled-tao, henon-heiles]
    model: [FGx2, QPx4, Zx8]
  - system: nls:6
    model: [ULx4, KLx4, TLx4, TPTQx2, WLx4, QPx4, Zx8, LPLQx2]
