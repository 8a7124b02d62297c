"""Rich values: what a run can log besides numbers and text."""
