"""Migration matrices, and the plugins that make them."""
