"""The forms in which fits leave the reference: for the facade, and for linreg_fast.jit."""
