"""Files in and out: users' tables, named data sets, and the model file."""
