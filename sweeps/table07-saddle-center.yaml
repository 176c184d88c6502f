# Table 7 and Figures 9 and 27: every assignment of types, beside the other cores and a stepped network.
# The paper does not give its system, so ours is a stand-in of the same form.
#   symsweep table ARCHIVE --best model --best-by train_mse
system: saddle-center
task: stepped
time: 2
model: [conj:QPQP:any, conj:QPQP:W, conj:QPQP:T, conj:QPQP:S, QPx4, Zx8]
seed: 0..4
rollout_steps: 5
