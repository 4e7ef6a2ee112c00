"""Kernels for CUDA, compiled at run time by Triton. They mirror those for the CPU."""
