# The energy paper's second experiment (its Figures 6 and 7): states in velocities, followed to t = 500.
system: mass-spring
model: [hnn, latent, node]
seed: 0..11
rollout_steps: 2500
rollout_step: 0.2
