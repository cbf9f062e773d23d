"""The poselab command."""
