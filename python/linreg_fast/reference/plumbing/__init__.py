"""What is not mathematics: reading the caller's arrays, compiling, threads and Ctrl-C."""
