# The RNN controller on two to four core units, with the paper's child. The paper gives no budget.
# At a reduced scale, give it `--task mnist1d --budget 2000`.
grammar: core-unit
units: 2-4
strategy: ppo
task: cifar10
budget: 10000
early_stopping: false
