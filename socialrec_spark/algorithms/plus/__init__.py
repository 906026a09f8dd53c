"""SPMFPlus: what people pick, and how they rate it."""
