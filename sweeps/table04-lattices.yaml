# Table 4 and Figures 15, 17-19 and 21: the Schrodinger lattices.
# The published learned-plane row is the better of Z and tz. The sizes of tz and la-sympnet are ours: they match
# the parameter count of the shear networks, as far as tz's 8 to 24 layers allow.
seed: 0..2
rollout_steps: 30
grids:
  - system: [nls:6, nls:10, nls:20, nls:40, saturable:10, saturable:20]
    model: [KLx4, TLx4, WLx4, QPx4]
    seed: 0..4
  - system: [nls:6, nls:10, nls:20, nls:40]
    model: TPTQx2
    seed: 0..4
  - system: [nls:10, nls:20]
    model: ULx4
    seed: 0..4
  - system: [nls:6, nls:10, nls:20, nls:40, saturable:10, saturable:20]
    model: [ULx4, Zx8]
  - {system: nls:6, model: [tz:24:32, LPLQx2, la-sympnet:55:4, SPSQx2]}
  - {system: nls:10, model: [tz:16:32, LPLQx2, la-sympnet:24:4]}
  - {system: nls:20, model: [tz:8:32, LPLQx2, la-sympnet:8:4]}
  - {system: nls:40, model: tz:8:16}
  - {system: saturable:10, model: tz:16:32}
  - {system: saturable:20, model: tz:8:32}
  - system: [nls:6, nls:10, nls:20, nls:40]
    model: [strang:1, strang:2, strang:4]
