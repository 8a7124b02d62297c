"""A lake: runs as Parquet files in a shared folder or a bucket, with no server of ours."""
