"""The names of the Planetoid data sets. Their reader is built_in/planetoid.py."""

from harness.data.names import PLANETOID

NAMES = PLANETOID
