"""The client of a Stepwell or Trackio server. Only `plugin` is imported before one is used."""
