"""What a client and a server must agree on: addresses, tokens and the shapes of calls."""
