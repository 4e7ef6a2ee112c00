# A cheap child that trains as the CIFAR ResNets do: BatchNorm, SGD and weight decay.
name: deep-bn
task: mnist1d
network: mlp-bn
depth: 4
optimizer: sgd
lr: 0.1
weight_decay: 1.0e-4
