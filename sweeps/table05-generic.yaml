# Table 5: systems in higher dimension without a structure that the layers know.
grids:
  - system: [three-link-pendulum, two-charges]
    model: [FGx2, QPx4, Zx8, WPWQx2]
    seed: 0..4
  - system: fput:8
    model: [FGx2, QPx4, Zx8]
    seed: 0..2
