"""Trying ways to build and call a class, until its behaviour confirms one."""
