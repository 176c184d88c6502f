# The energy paper's first experiment (its Figure 4), at its own setting.
# double-pendulum-latent.yaml has the setting that we recommend for it.
system: double-pendulum-velocities
model: [hnn, latent]
seed: 0..4
rollout_steps: 100
