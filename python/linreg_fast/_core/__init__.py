"""What every layer shares: the types of the pipeline, errors, and the extension module."""
