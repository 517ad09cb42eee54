"""The parts of opstat's adapters that must be in Python. sitecustomize.py starts them."""
