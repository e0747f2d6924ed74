"""Many fits: the members of a stack, groups, and rolling windows."""
