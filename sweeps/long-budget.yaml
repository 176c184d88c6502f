# Sections 6.6 and 6.7 and Figure 24: the rankings at four times the training budget.
budget: long
seed: 0..1
grids:
  - system: nls:10
    model: [KLx4, ULx4, TLx4, Zx8, tz:16:32, g-sympnet:20:50, la-sympnet:20:4]
  - system: [three-link-pendulum, two-charges]
    model: [FGx2, Zx8]
