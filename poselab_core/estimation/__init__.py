"""From a depth image to joints."""
