"""The live side: starting, logging to and ending a run."""
