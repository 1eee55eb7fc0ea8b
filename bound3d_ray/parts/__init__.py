"""Part segmentation of single objects, as in ShapeNet-Part."""
