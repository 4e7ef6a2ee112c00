"""Kernels for the CPU, compiled at run time by llvmlite.

Only a formula's arithmetic is compiled for each formula. The loops that call it, which know about
layouts, dtypes and normalisation, are compiled once in a process.
"""
