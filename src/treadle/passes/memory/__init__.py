"""Passes that remove and join loads and stores."""
