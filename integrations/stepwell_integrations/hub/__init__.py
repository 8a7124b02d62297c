"""Publishing to the Hugging Face Hub, and pulling back from it."""
