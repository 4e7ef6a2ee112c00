# The space of "Searching for Activation Functions" (Ramachandran, Zoph and Le, 2017).
name: core-unit
units: 1-2
unary:
  - x
  - -x
  - abs(x)
  - x**2
  - x**3
  - sqrt(x)
  - beta * x
  - x + beta; beta=0
  - log(abs(x) + eps)
  - exp(x)
  - sin(x)
  - cos(x)
  - sinh(x)
  - cosh(x)
  - tanh(x)
  - asinh(x)
  - atan(x)
  - sinc(x)
  - max(x, 0)
  - min(x, 0)
  - sigmoid(x)
  - softplus(x)
  - exp(-x**2)
  - erf(x)
  - beta
binary:
  - x1 + x2
  - x1 * x2
  - x1 - x2
  - x1 / (x2 + eps)
  - max(x1, x2)
  - min(x1, x2)
  - sigmoid(x1) * x2
  - exp(-beta * (x1 - x2)**2)
  - exp(-beta * abs(x1 - x2))
  - beta * x1 + (1 - beta) * x2; beta=0.5
