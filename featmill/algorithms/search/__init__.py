"""Finding the nearest rows to a point, for k-NN and k-means."""
