"""The matrix method: one variable as a particle on a ring, with a kinetic term in place of the mixer."""
