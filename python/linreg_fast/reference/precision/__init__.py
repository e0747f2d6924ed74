"""Keeping the accuracy promise of docs/accuracy.md. Start at steps.py."""
