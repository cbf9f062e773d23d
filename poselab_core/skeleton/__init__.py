"""The 20 joints, rotations and forward kinematics."""
