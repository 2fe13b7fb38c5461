"""What is checked of a class beside the ladder, since a function has no modes or parameters.

eval_mode     dropout that ignores eval()
train_mode    its real train(), with all its dropouts
gradients     those of every parameter; idle_weights says which may go without
unused_mask   a graph that is read, to no effect
unknown       the little that can be said of a module that was not understood
"""
