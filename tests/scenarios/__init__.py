"""End-to-end scenarios. Each folder is a group."""
