"""The sources that `stepwell import` reads."""
