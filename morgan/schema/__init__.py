"""From a frame to an encoded matrix, and back: column types, transforms, constraints and folds."""
