"""The ways in which a class may be built.

arguments      what its constructor takes
guesses        values for those arguments, the likeliest first
constructors   a guess as an expression that can be evaluated at any size
construction   the module that it gives, with every parameter set
"""
