"""What ranking knows, and how each event moves it."""
