# No transcendental functions and no division by a variable, for cheap inference.
name: piecewise
units: 1-2
unary:
  - x
  - -x
  - abs(x)
  - x**2
  - beta
  - beta * x
  - alpha * x; alpha=0.25
  - x + beta; beta=0
  - max(x, 0)
  - min(x, 0)
  - max(x, -1)
  - min(max(x, -1), 1)
  - min(max(x, 0), 6)
  - min(max(x + 3, 0), 6) / 6
binary:
  - x1 + x2
  - x1 - x2
  - x1 * x2
  - max(x1, x2)
  - min(x1, x2)
  - beta * x1 + (1 - beta) * x2; beta=0.5
