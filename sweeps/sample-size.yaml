# Figure 16: the error against the number of training samples.
system: nls:10
model: [TLx4, KLx4, QPx4, Zx8]
train: [250, 500, 1000, 2000, 4000]
seed: 0..2
rollout_steps: 30
