"""The ways of telling someone, one file for each."""
