"""The Numba backend: least squares in plain loops. This is the code that backend="numba" runs.

Read the methods first. Each is a page, with its formulas at the top.

1. line.py              the line through some points
2. normal_equations.py  several features
3. ridge.py             the same with a penalty
4. wide.py              the same with more features than rows
5. descent.py           gradient descent

The rest makes them exact, and applies them to more data.

6. precision/           checks each result, and adds digits if it must; start at steps.py
7. many/                a fit for each group, window or member of a stack
8. plumbing/            reading the caller's arrays, compiling, threads
9. interface/           results as the facade takes them, and the functions of linreg_fast.jit
10. backend.py          what the rest of linreg_fast calls

A `@kernel` is compiled, and writes into arrays that it is given. A `@driver` makes those arrays and
calls kernels: as Python for one fit, and compiled inside a loop over many. With NUMBA_DISABLE_JIT=1
all of it is ordinary Python, which a debugger can follow.
"""
