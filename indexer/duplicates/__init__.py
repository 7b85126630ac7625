"""Finding identical files and near-copies."""
