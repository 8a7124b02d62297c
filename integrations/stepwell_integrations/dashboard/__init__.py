"""The dashboard's side in Python. The page itself is built from `web/` into `bundle/`."""
