"""What users call: the kernel, the reader and the features, put together."""
