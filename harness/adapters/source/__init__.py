"""Running only as much of a user's files as one class needs.

statements   a file's top-level statements, and the names that each binds
scripts      a file as a module that runs a statement when its name is first used
neighbours   a Project: the scripts that import one another
"""
