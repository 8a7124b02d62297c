"""`--space`: reads a project on a server.

A command's needs are questions about a `Project`. A Stepwell server answers them itself. From a
Trackio server the rows concerned are copied, and the same code answers them here.
"""
