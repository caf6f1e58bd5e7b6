"""What adds, joins and removes a module's globals."""
