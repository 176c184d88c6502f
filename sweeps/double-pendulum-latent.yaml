# The double pendulum in angles and angular velocities, at a setting under which `latent` reaches the energy
# paper's training loss of 0.280: two hidden layers, a falling rate, clipping, and four times the steps.
system: double-pendulum-velocities
model: [hnn, latent]
seed: 0..4
budget: long
hidden: 30x30
learning_rate: 1e-2
final_learning_rate: 1e-4
clip: 10
rollout_steps: 100
