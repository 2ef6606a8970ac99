"""The work behind the commands: from a user's file to a trained model, explanations and a report."""
