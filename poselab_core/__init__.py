"""Motion capture in, depth-camera pose recogniser out."""
