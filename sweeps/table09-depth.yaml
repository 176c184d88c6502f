# Table 9 and Figure 3: the error against the number of layers. Shears alternate from Q.
system: [pendulum, tao, charged-particle]
model: [QP, QPQ, QPx2, QPx3, QPx4, Zx2, Zx3, Zx4, Zx6, Zx8, Wx2, Wx3, Wx4, Wx6, Wx8]
seed: 0..1
