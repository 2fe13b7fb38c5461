"""Trying ways to build and call a class, until its behaviour confirms one.

discovery      the search, over guesses, input widths and calling conventions
attempts       one of each, and how local the module then is
confirmation   whether each guessed argument does what it was taken for
traits         what else the best attempt shows, which completes the ModuleClass
failures       the message, if nothing works
"""
