# Section 6.5 and Figures 11 and 13: five layers on fixed-time maps. The paper gives no seed count.
system: [pendulum, saddle, double-well, tao, coupled-tao]
model: [WPWQW, PQWPQ, Zx5, PQPQP, PQSPQ]
seed: 0..2
