"""Tables as people save them, and their encoding. Only `pipeline` needs scikit-learn."""
