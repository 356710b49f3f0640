from tests.io.modelfile.conftest import impatient, path, pickled_model, place

__all__ = ["impatient", "path", "pickled_model", "place"]
