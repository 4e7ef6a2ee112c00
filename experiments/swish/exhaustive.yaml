# Every function of one core unit, on the paper's child: ResNet-20 on CIFAR-10 for 10,000 steps.
# At a reduced scale, give it `--task mnist1d`.
grammar: core-unit
units: 1
strategy: exhaustive
task: cifar10
budget: 4000        # more than the space holds
early_stopping: false
