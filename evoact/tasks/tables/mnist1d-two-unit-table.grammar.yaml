# Small enough to train in full, and large enough to hold Mish.
name: small-two-unit
units: 1-2
unary:
  - x
  - softplus(x)
  - tanh(x)
  - x**2
binary:
  - x1 * x2
  - x1 - x2
