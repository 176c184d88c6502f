# Table 2 and Figures 4-6, 22 and 23: the step size as an input.
# The paper names no strings for "with S" and "with W", and no sizes for g-sympnet and tz. These match the
# parameter count of the shear networks. The published learned-plane cell is the better of Z and tz.
task: stepped
grids:
  - system: [pendulum, saddle]
    model: [QPx3, g-sympnet:6:87, Zx6, tz:12:40, SPQx2, WPQx2]
    seed: 0..2
  - system: tao
    model: [QPx3, g-sympnet:6:87, Zx6, tz:12:40, SPQx2, WPQx2]
    seed: 0..4
    rollout_orbits: 6
    rollout_steps: 80
    rollout_step: 0.25
  - system: [henon-heiles, charged-particle, double-pendulum]
    model: [QPx3, g-sympnet:6:70, Zx6, tz:12:32, SPQx2, WPQx2]
    seed: 0..2
  - system: coupled-tao
    model: [QPx3, g-sympnet:6:70, Zx6, tz:12:32, SPQx2, WPQx2]
    seed: 0..4
  - system: tao-chain:6
    model: [QPx4, Zx8, tz:24:32, SPSQx2, WPWQx2, TPTQx2]
    seed: 0..4
    rollout_steps: 30
  - system: tao-chain:10
    model: [QPx4, Zx8, tz:16:32, SPSQx2, WPWQx2, TPTQx2]
    seed: 0..4
    rollout_steps: 30
  - system: nls:6  # Section 6.6's generator errors
    model: [QPx4, TPTQx2, WPWQx2]
    seed: 0..2
