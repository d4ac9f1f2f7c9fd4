"""The `fastklr` command. Nothing here imports scikit-learn, except to draw a plot."""
