# Table 10 and Figure 12: five layers on the map from action-angle to Cartesian coordinates.
# The size of g-sympnet is ours: it matches the parameter count of the shear network.
system: [polar-square, polar-annulus]
model: [WPWQW, PQWPQ, CPQDP, Zx5, PQPQP, PQSPQ, g-sympnet:5:87]
seed: 0..2
