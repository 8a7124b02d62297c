"""W&B's `.wandb` files, read without its package."""
