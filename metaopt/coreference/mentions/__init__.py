"""Single mentions: finding them, describing them, and what is learned about them."""
