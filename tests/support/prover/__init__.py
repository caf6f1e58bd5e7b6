"""Proves facts about treadle's IR with z3. docs/proofs.md says what is proved, and what is assumed."""
