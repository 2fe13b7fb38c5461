"""Learning what a user's nn.Module computes from its behaviour, and judging that.

specimen         a built module, run with weights of our choosing
groups, places   where it keeps its weights, and where a role lies in them
reading          a place for each role, which makes the module a function in the contract
understanding/   finds the reading that fits
dropout_sites    where it drops in train(), and how it takes our attention mask
judge            the verdict: the ladder, then checks/, with a description
training         the function at any size, to train in lockstep; mapping says when it may
"""
