"""`stepwell run`: watches a job from outside, for what its own process cannot tell."""
