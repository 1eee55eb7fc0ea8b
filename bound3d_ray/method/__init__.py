"""The method, from arrays to arrays: no files, no Ray, no Open3D and no pydantic."""
