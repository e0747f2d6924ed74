"""The Numba backend: the algorithms of cpp/, under the same names, in plain loops.

It also runs as ordinary Python with NUMBA_DISABLE_JIT=1. Start reading at least_squares.py.
"""
