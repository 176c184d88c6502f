# Table 6 and Figure 26: how often a conjugated flow fits. The boxes stay clear of the separatrices.
#   symsweep table ARCHIVE --below 1e-3
task: stepped
time: 2
seed: 0..9
p_box: 1
rollout_steps: 20
grids:
  - {system: pendulum, q_box: 1.5, model: conj:QPQP:T}
  - {system: tao, q_box: 1, model: conj:QPQP:T}
  - {system: saddle, q_box: 1, model: conj:QPQP:S}
  - system: pendulum
    q_box: 1.5
    model: conj:QPQP:W
    init: [standard, near-parabolic, near-identity]
  - system: [tao, saddle]
    q_box: 1
    model: conj:QPQP:W
    init: [standard, near-parabolic, near-identity]
