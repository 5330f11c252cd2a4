"""From a user's frame to checked arrays. Every model reads its data through this layer."""
