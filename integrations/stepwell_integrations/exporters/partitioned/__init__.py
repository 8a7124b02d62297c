"""The `partitioned` format: one dataset for many projects and machines, in object storage."""
