"""Running episodes, and the folder that holds them."""
