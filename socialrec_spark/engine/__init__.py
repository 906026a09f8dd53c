"""The Spark back end, distributed scoring and storage. It knows no algorithm."""
