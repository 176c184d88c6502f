# Table 3 and Figures 14 and 25: fixed-time maps in two degrees of freedom, about 2300 parameters a model.
system: [charged-particle, double-pendulum, coupled-tao, henon-heiles]
model: [FGx2, QPx4, Zx8]
seed: 0..4
