"""The models, one file or folder for each paper. Nothing here imports Spark."""
