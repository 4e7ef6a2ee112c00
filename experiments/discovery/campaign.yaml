# A long search whose fitness is the geometric mean of three cheap tasks.
# At the Swish paper's scale, give it `--budget 100000` and a cluster.
grammar: core-unit
units: 1-3
task: [mnist1d, mnist1d-mlp, deep-bn.yaml]
budget: 3000
