"""`define_metric`: goals, summaries, x axes and derived metrics."""
