"""What users write: the resources, their validation and their expressions."""
