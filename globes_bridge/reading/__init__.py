"""From AEDL text to the plain data of ``globes_bridge.model``."""
