"""What stands once above both backends: routes, wide fits, inference and cross-validation."""
