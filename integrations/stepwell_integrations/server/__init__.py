"""The HTTP server behind `stepwell show`. Only `command` is imported before one starts."""
