"""Skinned human meshes: shapes, skinning, parts, geodesics and collision shapes."""
