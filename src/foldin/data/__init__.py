"""What is known: ids, ratings and details. Nothing here is learned from the ratings."""
