"""Retraining on the history plus the feedback, and promoting what passes the gate."""
