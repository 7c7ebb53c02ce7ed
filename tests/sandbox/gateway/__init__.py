"""One HTTP front for MiniStack that adds the services and refusals it lacks."""
