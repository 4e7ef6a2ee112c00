# The operators of PANGAEA (Bingham and Miikkulainen, arXiv 2006.03179), less the Bessel pair.
# That paper puts trainable factors on edges. Here `alpha * x` is an operator, and a divisor has
# eps added, since a formula must be finite at zero.
name: pangaea
units: 1-2
unary:
  - 0
  - 1
  - x
  - -x
  - abs(x)
  - 1 / (x + eps)
  - x**2
  - exp(x)
  - erf(x)
  - erfc(x)
  - sinh(x)
  - cosh(x)
  - tanh(x)
  - expm1(x)
  - sigmoid(x)
  - logsigmoid(x)
  - asinh(x)
  - atan(x)
  - relu(x)
  - elu(x)
  - selu(x)
  - silu(x)
  - softplus(x)
  - softsign(x)
  - hardsigmoid(x)
  - alpha * x
binary:
  - x1 + x2
  - x1 - x2
  - x1 * x2
  - x1 / (x2 + eps)
  - x1**x2
  - max(x1, x2)
  - min(x1, x2)
