# A study like github.com/dsuarez01/sympnet-sweep: six kinds of SympNet, each with its own sizes, on the forced
# Duffing oscillator. The second pair makes it autonomous: q2 is the time, and p2 is minus the work done.
# H is odd in p2, so `symmetry: reversible` shows what a wrong assumption costs.
#
#     symsweep run sweeps/forced-duffing.yaml -o duffing.h5
#     symsweep table duffing.h5 time=1 --columns symmetry --best weight_decay
hamiltonian: p1^2/2 - q1^2/2 + q1^4/4 - F*q1*cos(omega*q2) + p2
constants: {F: 0.3, omega: 1}
name: forced-duffing
q_box: "-0.5:0.5 0:6.283185307179586"
p_box: 0.5
time: [0.1, 1]
train: 400
batch: 100
adam: 10000
lbfgs: 0
learning_rate: 2e-3
weight_decay: [0, 1e-4]
symmetry: [none, reversible]
grids:
  - model: [r-sympnet:12:4, r-sympnet:12:16, r-sympnet:24:4, r-sympnet:24:16]
  - model: [p-sympnet:12:4, p-sympnet:12:8, p-sympnet:24:4, p-sympnet:24:8]
  - model: [g-sympnet:8:16, g-sympnet:8:32, g-sympnet:16:16, g-sympnet:16:32]
  - model: [tz:8:16, tz:8:32, tz:16:16, tz:16:32]
  - model: [la-sympnet:12:3, la-sympnet:12:6, la-sympnet:24:3, la-sympnet:24:6]
  - model: [henonnet:2:16, henonnet:2:32, henonnet:4:16, henonnet:4:32]
