"""Moving runs to a lake: comparing them with what it gives back, and then freeing their space."""
