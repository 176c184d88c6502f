# Table 8 and Figure 10: the Toda lattice, trained up to t = 2 and followed to t = 40.
#   symsweep table ARCHIVE --metric rollout_rmse --where 'test_mse<1e-3'
# For the column at t = 10, run it again with rollout_steps=5, which trains nothing.
system: toda:3
task: stepped
time: 2
model: [conj:QPQPQP:EEP, conj:QPQPQP:EEE, conj:QPQPQP:T, conj:QPQPQP:W, QPx4, Zx8]
seed: 0..4
rollout_steps: 20
