# Your own Hamiltonian: the Duffing oscillator with one well and with two.
hamiltonian: p^2/2 + k*q^2/2 + q^4/4
constants: {k: [-1, 1]}
name: duffing
model: [Wx4, QPx3]
seed: 0..2
