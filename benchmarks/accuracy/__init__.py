"""Accuracy for each rule, and the time it takes, beside the peers: python -m benchmarks.accuracy"""
