"""The one training loop, and what both tasks give it: features, a warpable model and its objective."""
