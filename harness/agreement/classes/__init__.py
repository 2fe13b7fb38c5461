"""Learning what a user's nn.Module computes from its behaviour, and judging that."""
