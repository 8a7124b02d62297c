"""What runs have yet to send to a server. Plugins do the sending."""
