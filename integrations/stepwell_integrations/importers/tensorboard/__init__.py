"""TensorBoard's event files, read without TensorBoard or TensorFlow."""
