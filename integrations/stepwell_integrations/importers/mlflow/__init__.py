"""MLflow's local stores."""
