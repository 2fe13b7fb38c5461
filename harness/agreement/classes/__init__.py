"""Learning what a user's nn.Module computes from its behaviour, and judging that.

specimen -> understanding (messages, scoring, extras) -> a reading, which is a contract function
-> judge (the ladder, dropout_sites, train_mode, own_faults) or training (in lockstep).
"""
