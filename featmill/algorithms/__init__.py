"""k-NN, naive Bayes, k-means and PCA: arrays in, arrays out, by scikit-learn's protocol."""

from featmill.algorithms.distances import euclidean, manhattan
from featmill.algorithms.kmeans import KMeans
from featmill.algorithms.knn import KNN, grid_search
from featmill.algorithms.metrics import accuracy, confusion_matrix, f1, precision, recall
from featmill.algorithms.naive_bayes import GaussianNB
from featmill.algorithms.pca import PCA

__all__ = [
    "KNN",
    "PCA",
    "GaussianNB",
    "KMeans",
    "accuracy",
    "confusion_matrix",
    "euclidean",
    "f1",
    "grid_search",
    "manhattan",
    "precision",
    "recall",
]
