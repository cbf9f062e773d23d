"""Motion files: readers, rig recognition and retargeting."""
