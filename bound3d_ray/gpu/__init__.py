"""The hot loops as tensor operations, for a GPU. They run on any PyTorch device."""
