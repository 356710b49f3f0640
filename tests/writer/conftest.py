from tests.io.modelfile.conftest import impatient, path

__all__ = ["impatient", "path"]
