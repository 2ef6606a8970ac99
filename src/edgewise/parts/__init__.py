"""What methods are made of: scorers, gates, objectives, views and the one training loop."""
