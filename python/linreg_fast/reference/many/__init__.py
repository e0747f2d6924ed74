"""Many fits of one target: the members of a stack, groups, and rolling windows."""
