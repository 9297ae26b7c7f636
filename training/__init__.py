"""Learning from points: labels, targets, losses, the training loop and evaluation."""
