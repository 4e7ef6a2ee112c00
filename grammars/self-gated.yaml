# x times a gate: the family of Swish, Mish, Serf and GELU.
name: self-gated
units: 1-2
unary:
  - x
  - beta * x
  - x + beta; beta=0
  - beta
  - sigmoid(x)
  - softplus(x)
  - tanh(x)
  - erf(x)
  - atan(x)
  - exp(x)
  - log1p(abs(x))
  - x / (1 + abs(x))
  - 0.5 * (1 + erf(x / sqrt(2)))
  - min(max(x + 3, 0), 6) / 6
binary:
  - x1
  - x1 * x2
  - (x1 + x2) / 2
  - max(x1, x2)
  - min(x1, x2)
output: x * unit
