# Figure 20: 300 iterates on the lattice. Figures 7, 8 and 28: twenty times the training horizon.
# In an archive that holds Tables 4 and 6, most of these runs only have their rollouts made again.
seed: 0..4
grids:
  - system: nls:20
    model: [ULx4, KLx4, TLx4, TPTQx2, WLx4, QPx4, Zx8]
    rollout_orbits: 50
    rollout_steps: 300
  - {system: pendulum, q_box: 1.5, p_box: 1, task: stepped, time: 2, rollout_steps: 20,
     model: [conj:QPQP:T, conj:QPQP:W, QPx3, WPQx2]}
  - {system: tao, q_box: 1, p_box: 1, task: stepped, time: 2, rollout_steps: 20,
     model: [conj:QPQP:T, conj:QPQP:W, QPx3, WPQx2]}
