"""From the plain data of ``globes_bridge.model`` to AEDL text that GLoBES 3.2.18 loads."""
