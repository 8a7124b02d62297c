"""Whole projects of Stepwell or Trackio: databases and Parquet exports."""
